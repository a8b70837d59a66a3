// Tests rank-1 and rank-2 updates through the public API.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <vector>

#include "tests/api/fixture.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

// Small whole numbers, so that every result is exact.
template <typename Real>
class Sample {
 public:
  Sample(Device& device, const anygemm_update& update, const anygemm_plan_info& sizes)
      : device_(device),
        update_(update),
        x_(numbers(sizes.a_bytes, 7)),
        y_(numbers(sizes.b_bytes, 11)),
        d_(numbers(sizes.d_bytes + kGuardBytes, 13)) {
    operands.a = upload(x_);
    operands.b = upload(y_);
    operands.d = upload(d_);
  }

  // Gaps, the other triangle and the guard included.
  bool is_right() {
    std::vector<Real> expected = d_;
    const bool by_rows = update_.layout == ANYGEMM_ROW_MAJOR;
    const uint64_t leading = std::max(update_.leading_dimension, by_rows ? update_.n : update_.m);
    for (uint64_t i = 0; i < update_.m; ++i) {
      for (uint64_t j = 0; j < update_.n; ++j) {
        if (update_.triangle == (i < j ? ANYGEMM_LOWER_TRIANGLE : ANYGEMM_UPPER_TRIANGLE) && i != j) continue;
        expected.at(by_rows ? i * leading + j : j * leading + i) +=
            static_cast<Real>(update_.alpha * term(i, j));
      }
    }
    std::vector<Real> result(d_.size());
    device_.download(buffers_.back(), 0, result.data(), result.size() * sizeof(Real));
    return result == expected;
  }

  anygemm_operands operands = anygemm_operands_init();

 private:
  static constexpr uint64_t kGuardBytes = 4096;

  static std::vector<Real> numbers(uint64_t bytes, uint64_t period) {
    std::vector<Real> values(bytes / sizeof(Real));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<Real>(1 + (i * i + i / period) % period);
    return values;
  }

  static Real at(const std::vector<Real>& vector, uint64_t offset, int64_t increment, uint64_t length,
                 uint64_t i) {
    return vector.at(offset + (increment < 0 ? length - 1 - i : i) * std::abs(increment));
  }

  [[nodiscard]] Real term(uint64_t i, uint64_t j) const {
    const auto x = [&](uint64_t index, uint64_t offset = 0) {
      return at(x_, offset, update_.x_increment, update_.m, index);
    };
    const auto y = [&](uint64_t index, uint64_t offset = 0) {
      return at(y_, offset, update_.y_increment, update_.n, index);
    };
    if (update_.triangle != ANYGEMM_BOTH_TRIANGLES)
      return update_.rank == 1 ? x(i) * x(j) : x(i) * y(j) + y(i) * x(j);
    return x(i) * y(j) + (update_.rank == 2 ? x(i, update_.u_offset) * y(j, update_.v_offset) : 0);
  }

  anygemm_span upload(const std::vector<Real>& values) {
    const uint64_t bytes = values.size() * sizeof(Real);
    device_.upload(buffers_.emplace_back(device_.allocate(bytes)), 0, values.data(), bytes);
    return buffers_.back().span();
  }

  Device& device_;
  anygemm_update update_;
  std::vector<Real> x_, y_, d_;
  std::vector<Buffer> buffers_;
};

template <typename Real>
void check_every_form(Device& device, anygemm_type type) {
  uint64_t turn = 0;
  for (const uint64_t side : {1, 64, 65, 130}) {
    for (uint32_t form = 0; form < 12; ++form, ++turn) {
      const uint32_t triangle = form / 4;
      anygemm_update update = anygemm_update_init(type, side, triangle == ANYGEMM_BOTH_TRIANGLES ? 67 : side);
      update.rank = 1 + form % 2;
      update.layout = form / 2 % 2;
      update.triangle = triangle;
      update.leading_dimension = turn % 5 < 2 ? 0 : 133;
      update.x_increment = turn % 3 == 0 ? 1 : -2;
      update.y_increment = turn % 7 < 3 ? -1 : 3;
      update.alpha = -0.5;
      CAPTURE(type, side, form);
      const Plan plan = device.update_plan(update);
      Sample<Real> sample(device, update, plan.info());
      device.enqueue(plan, sample.operands);
      CHECK(sample.is_right());
    }
  }
}

TEST_CASE_METHOD(ApiFixture, "An update changes its part of D and nothing else", "[api][device][update]") {
  check_every_form<float>(device, ANYGEMM_F32);
  if (has(Feature::float64)) {
    check_every_form<double>(device, ANYGEMM_F64);
    return;
  }
  const anygemm_update update = anygemm_update_init(ANYGEMM_F64, 4, 4);
  anygemm_plan* plan = nullptr;
  check_refusal(anygemm_create_device_update_plan(device.get(), &update, nullptr, &plan, &error),
                "shaderFloat64", ANYGEMM_UNSUPPORTED);
}

TEST_CASE("An update is cut to the time budget and the load limit", "[api][device][update]") {
  anygemm_device_options limits = anygemm_device_options_init();
  limits.submission_seconds = 1e-6;
  limits.load_percent = 10;
  ApiFixture fixture(limits);
  Device& device = fixture.device;
  anygemm_update update = anygemm_update_init(ANYGEMM_F32, 300, 300);
  update.rank = 2;
  update.triangle = ANYGEMM_UPPER_TRIANGLE;
  constexpr uint64_t kSquares = 18;  // Of 64: the triangle's 15, and 3 that pair with nothing.

  SECTION("by the device") {
    const Plan plan = device.update_plan(update);
    Sample<float> sample(device, update, plan.info());
    const uint64_t before = device.limits().submissions;
    device.enqueue(plan, sample.operands);
    CHECK(device.limits().submissions - before == kSquares);
    CHECK(sample.is_right());
  }
  SECTION("by an engine") {
    const Context context(device.vulkan());
    anygemm_plan_options options = anygemm_plan_options_init();
    options.slice_seconds = context.update_plan(update).info().estimated_seconds * 0.99;
    options.load_percent = 10;
    const Plan plan = context.update_plan(update, options);
    const anygemm_plan_info info = plan.info();
    CHECK(info.slice_count > 1);
    CHECK(info.workspace_bytes == 0);
    Sample<float> sample(device, update, info);
    for (uint64_t slice = 0; slice < info.slice_count; ++slice) {
      CHECK(plan.slice_info(slice).estimated_seconds <= options.slice_seconds);
      const auto record = [&](anygemm_recording* recording) {
        sample.operands.marks = recording->marks;
        plan.record_slice(slice, recording->commands, sample.operands);
        recording->expected_marks = plan.slice_info(slice).marks;
      };
      device.submit_paced("update", record, 0);
    }
    CHECK(sample.is_right());
  }
}

TEST_CASE_METHOD(ApiFixture, "A bad update is refused, and an idle one reads nothing",
                 "[api][device][update]") {
  const anygemm_update good = anygemm_update_init(ANYGEMM_F32, 5, 7);
  const auto refused = [&](const auto& spoil, const char* words) {
    anygemm_update update = good;
    spoil(update);
    anygemm_plan* plan = nullptr;
    check_refusal(anygemm_create_device_update_plan(device.get(), &update, nullptr, &plan, &error), words);
  };
  refused([](anygemm_update& update) { update.type = ANYGEMM_F16; }, "f32 or f64");
  refused([](anygemm_update& update) { update.rank = 3; }, "rank is 3");
  refused([](anygemm_update& update) { update.triangle = 3; }, "update.triangle");
  refused([](anygemm_update& update) { update.triangle = ANYGEMM_LOWER_TRIANGLE; }, "needs them equal");
  refused([](anygemm_update& update) { update.leading_dimension = 6; }, "leading_dimension");
  refused([](anygemm_update& update) { update.x_increment = 0; }, "x_increment");
  refused([](anygemm_update& update) { update.y_increment = INT64_MIN; }, "overflows");

  const Plan plan = device.update_plan(good);
  Sample<float> sample(device, good, plan.info());
  sample.operands.b.bytes -= 1;
  check_refusal(anygemm_enqueue(device.get(), plan.get(), &sample.operands, &error), "b is too small");

  for (anygemm_update idle : {good, anygemm_update_init(ANYGEMM_F32, 0, 7)}) {
    if (idle.m != 0) idle.alpha = 0;
    const Plan nothing = device.update_plan(idle);
    CHECK(nothing.info().slice_count == 0);
    device.enqueue(nothing, anygemm_operands_init());
  }
}

}  // namespace
}  // namespace anygemm::test
