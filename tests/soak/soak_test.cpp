// A shim makes the faults. The driver below it is a software one, whose device addresses are pointers.
#include "host/tools/soak/conductor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "host/tools/soak/recovery.h"
#include "host/tools/soak/trial.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::soak;
using harness::Comparison;

// So long that GEMMs are batched however slow the driver is.
constexpr double kLongBudgetSeconds = 60;
constexpr uint64_t kMemoryBytes = 2 << 20;

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

uint32_t& word_at(uint64_t address, uint64_t index) {
  return reinterpret_cast<uint32_t*>(address)[index];  // NOLINT(performance-no-int-to-ptr): see the top.
}

// Lets a test meddle with dispatches as they are recorded.
struct Meddler {
  Meddler() {
    ANYGEMM_REPLACE(shim, vkCmdPushConstants,
                    [this](auto real, VkCommandBuffer commands, VkPipelineLayout layout,
                           VkShaderStageFlags stages, uint32_t offset, uint32_t size, const void* values) {
                      std::array<uint64_t, kPushWords / 2> push{};
                      std::memcpy(push.data(), values, size);
                      Comparison arguments;
                      std::memcpy(static_cast<void*>(&arguments), &push[kFirstArgumentWord / 2],
                                  sizeof arguments);
                      // A comparison's completion counter, its first push constant, lies just before its
                      // findings.
                      is_comparing = push[0] + sizeof(uint32_t) == arguments.findings;
                      if (is_comparing) comparison = arguments;
                      if (!is_comparing && change_push) change_push(push);
                      real(commands, layout, stages, offset, size, push.data());
                    });
    ANYGEMM_REPLACE(shim, vkCmdDispatch,
                    [this](auto real, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
                      if (!drops || !drops()) real(commands, x, y, z);
                    });
    ANYGEMM_REPLACE(
        shim, vkWaitForFences,
        [this](auto real, VkDevice on, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t) {
          const VkResult result = real(on, count, fences, all, UINT64_MAX);
          return is_lost && is_lost() ? VK_ERROR_DEVICE_LOST : result;
        });
  }

  // The queue has just polled every earlier submission, and those polls waited. So if this comparison is the
  // first command of its own, the results that it will read are complete.
  [[nodiscard]] bool results_are_complete() const { return is_comparing && dispatches == 0; }

  Shim shim;
  bool is_comparing = false;
  Comparison comparison;  // The latest.
  uint64_t dispatches = 0;
  std::function<bool()> drops;
  std::function<bool()> is_lost;
  std::function<void(std::array<uint64_t, kPushWords / 2>&)> change_push;
};

SoakOptions small_soak(double seconds) {
  SoakOptions options{.settings = {.seconds = seconds,
                                   .patterns = {Pattern::steady},
                                   .limits = {.budget_seconds = kLongBudgetSeconds, .max_batch = 2}},
                      .device = Shim::options()};
  options.device.memory.total_bytes = kMemoryBytes;
  return options;
}

TEST_CASE("a soak finds and locates what the device does wrong", "[device][soak][wide]") {
  require(Feature::software_driver);
  Meddler meddler;
  ANYGEMM_REPLACE(meddler.shim, vkBeginCommandBuffer,
                  [&](auto real, VkCommandBuffer commands, const auto* info) {
                    meddler.dispatches = 0;
                    return real(commands, info);
                  });
  std::atomic<bool> is_armed = false;
  bool has_struck = false;
  const auto strikes_if = [&](bool is_the_moment) {
    return is_armed && is_the_moment && !std::exchange(has_struck, true);
  };
  const ScratchFolder folder;
  Journal journal(folder.path() / "journal");
  const History& history = journal.history();
  const std::atomic<bool> interrupted = false;
  const auto run_to_fault = [&](Outcome outcome) {
    SoakOptions options = small_soak(60);
    options.show = [&](const Progress& now) {
      is_armed = now.step && now.step->step.pattern == Pattern::steady && now.sample.flops > 0;
    };
    soak_device(journal, options, interrupted);
    REQUIRE(has_struck);
    CHECK(history.finish.value_or(Finish()).outcome == outcome);
    CHECK(history.steps.back().step.pattern == Pattern::steady);
    CHECK(history.steps.back().result.outcome == outcome);
    return history.steps.back().result;
  };

  SECTION("the lowest bit of the last element, and a NaN") {
    const bool is_nan = GENERATE(false, true);
    uint64_t product = 0;
    meddler.drops = [&] {
      if (strikes_if(meddler.results_are_complete())) {
        const Comparison& next = meddler.comparison;
        uint32_t& word = word_at(next.results + (next.count - 1) * next.stride, next.words - 1);
        word = is_nan ? 0x7FC00000 : word ^ 1U;
        product = next.first_run + next.count - 1;
      }
      ++meddler.dispatches;
      return false;
    };
    const StepResult result = run_to_fault(Outcome::wrong_result);
    const Mismatch mismatch = result.mismatch.value_or(Mismatch());
    const Shape& shape = history.steps.back().step.shapes.front();
    CHECK(mismatch.product == product);
    CHECK(mismatch.row == shape.m - 1);
    CHECK(mismatch.column == shape.n - 1);
    CHECK(mismatch.wrong_elements == 1);
    CHECK(mentions(result.message, is_nan ? "is nan" : "bit 0 is flipped"));
  }
  SECTION("a GEMM's dispatch that is dropped") {
    meddler.drops = [&] { return strikes_if(!meddler.is_comparing); };
    CHECK(mentions(run_to_fault(Outcome::dropped_work).message, "workgroups"));
  }
  SECTION("a comparison that is dropped") {
    meddler.drops = [&] { return strikes_if(meddler.is_comparing); };
    CHECK(mentions(run_to_fault(Outcome::dropped_work).message, "a comparison"));
  }
  SECTION("a loss of the device, after which the test goes on below it") {
    meddler.is_lost = [&] { return strikes_if(true) || has_struck; };
    run_to_fault(Outcome::device_lost);
    meddler.is_lost = nullptr;
    SoakOptions options = small_soak(0.1);
    options.settings.limits = settings_to_resume(history).limits;
    soak_device(journal, options, interrupted);
    CHECK(limits_that_held(history) == Profile{75, kLongBudgetSeconds / 2, 2});
  }
}

std::optional<SoakFault> fault_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const SoakFault& fault) {
    return fault;
  }
  return std::nullopt;
}

TEST_CASE("a trial notices what leaves the completion marks right", "[device][soak]") {
  require(Feature::software_driver);
  Meddler meddler;
  int copies = 0;
  int spoilt_copy = -1;
  // 131 x 2 results end inside a vector.
  const SoakStep step{.shapes = {{Type::f16, 131, 2, 256}}};
  const uint64_t weight_bytes = 131 * 256 * 2;
  ANYGEMM_REPLACE(meddler.shim, vkCmdCopyBuffer,
                  [&](auto real, VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                      const VkBufferCopy* regions) {
                    VkBufferCopy region = *regions;
                    if (region.size == weight_bytes && copies++ == spoilt_copy)
                      region = {2, region.dstOffset, region.size - 2};
                    real(commands, from, to, count, &region);
                  });
  DeviceOptions options = Shim::options();
  options.submission_seconds = kLongBudgetSeconds;
  Device faulty(options);
  InputCache cache(faulty);
  const auto trial_of = [&](uint64_t fill_bytes, bool always_enqueue) {
    return Trial(faulty, cache.prepare(step).front(),
                 {.memory_bytes = kMemoryBytes, .fill_bytes = fill_bytes, .always_enqueue = always_enqueue});
  };
  const SoakFault none(Outcome::passed, "", Mismatch());

  SECTION("stores that never arrive, in a slot that holds the same result from before") {
    Trial trial = trial_of(0, GENERATE(false, true));
    while (trial.runs() < 135) trial.repeat(0);
    trial.verify();
    const Buffer elsewhere = faulty.allocate(kMemoryBytes);
    const uint64_t next_slot =
        meddler.comparison.results + meddler.comparison.count * meddler.comparison.stride;
    meddler.change_push = [&](auto& push) { std::ranges::replace(push, next_slot, elsewhere.address()); };
    const SoakFault fault = fault_of([&] { trial.repeat(0), trial.verify(); }).value_or(none);
    CHECK(fault.outcome == Outcome::wrong_result);
    CHECK(fault.mismatch.value_or(Mismatch()).product == 135);
    CHECK(fault.mismatch.value_or(Mismatch()).wrong_elements == 131 * 2);
  }
  SECTION("one copy of the weights that differs") {
    spoilt_copy = 3;  // Number 0 is the upload.
    Trial trial = trial_of(5 * (weight_bytes + 256), false);
    while (trial.runs() < 6) trial.repeat(0);
    const SoakFault fault = fault_of([&] { trial.verify(); }).value_or(none);
    CHECK(fault.mismatch.value_or(Mismatch()).weights_copy == 3);
    CHECK(trial.weight_bytes_read() == 6 * weight_bytes);
  }
  SECTION("a device that is wrong in the same way every time") {
    trial_of(0, false).finish_check();
    faulty.fill(cache.prepare(step).front().weights->original(), 7 * 256 * 2, 256 * 2, 0);
    Trial trial = trial_of(0, false);
    trial.repeat(0);
    trial.verify();
    const SoakFault fault = fault_of([&] { trial.finish_check(); }).value_or(none);
    CHECK(mentions(fault.what(), "by the CPU's reference, row 7,"));
  }
}

}  // namespace
}  // namespace anygemm::test
