// The tail-wave split: GEMMs in which only the last wave of tiles is split along k.
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "tests/device/saved_devices.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr const char* kSmallTail = "scalar-u4x4x4-w2x2x1-r1x1x1-b1/split3-tail";

TEST_CASE("a tail is split where a few tiles would keep the device waiting", "[plan]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  // 264 of these tiles of 128 by 128 make a wave.
  const std::string kernel = "scalar-u4x4x4-w8x16x1-r4x2x4-b2-o2";
  const auto plan_for = [&](uint64_t tile_rows, Determinism level = Determinism::run) {
    Problem problem = dense_problem(128 * tile_rows, 1024, 8192, Type::f32);
    problem.determinism = level;
    return make_plan(problem, facts, {.forced_kernel = level == Determinism::run ? kernel : "scalar"});
  };
  CHECK(plan_for(66).kernel == kernel + "/split1");
  CHECK_FALSE(parse_kernel(plan_for(67, Determinism::batch).kernel).splits_tail);

  const Plan plan = plan_for(67);
  CHECK(parse_kernel(plan.kernel).splits_tail);
  REQUIRE(plan.dispatches.size() == 3);
  CHECK(plan.dispatches[0].workgroups == 2 * 264);
  CHECK(plan.dispatches[1].workgroups == 8 * plan.split);
  CHECK_FALSE(plan.dispatches[1].barrier_before);
  CHECK(plan.dispatches[2].barrier_before);
  CHECK(plan.workspace_bytes == uint64_t{8} * plan.split * 128 * 128 * sizeof(float));
}

TEST_CASE("a head and its tail make the whole GEMM, under any limits", "[device]") {
  Problem problem = dense_problem(83, 45, 150, Type::f32);
  problem.beta = 0.5;
  problem.bias = Bias::per_row;
  const Case test_case(problem, {.d_is_c = true});
  const PlanOptions whole{.forced_kernel = kSmallTail};
  const Plan plan = make_plan(problem, device().facts(), whole);
  REQUIRE(plan.kernel == kSmallTail);
  check_case(test_case, whole);
  const std::vector<std::byte> expected = output_of(test_case, whole);

  PlanOptions limited = whole;
  SECTION("one tile's workspace") {
    limited.workspace_limit = least_workspace_bytes(problem, device().facts(), whole);
  }
  SECTION("slices that stop along k") { limited.slice_seconds = plan.seconds / 200; }
  SECTION("a load limit") { limited.load_percent = 30; }
  CHECK((output_of(test_case, limited) == expected));
}

TEST_CASE("a tail may lie in the last of several routed batches", "[device][experts]") {
  for (const cases::Layer layer : {cases::Layer{5, 4, 3, 2}, cases::Layer{5, 1, 3}}) {
    const Problem problem = cases::routed_problem(Type::f32, layer);
    const PlanOptions options{.forced_kernel = "vector-u1x1x4-w4x1x2-r2x1x1-b1/split2-tail"};
    REQUIRE(make_plan(problem, device().facts(), options).kernel == options.forced_kernel);
    check_case(Case(problem, {.data = Data::exact}), options);
  }
}

}  // namespace
}  // namespace anygemm::test
