// Attention is cut along its keys, and may be planned again on the way.
#include "tests/support/attention.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "host/ops/attention/planner.h"
#include "host/ops/attention/shader_interface.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/simulated_gpu.h"

namespace anygemm::test {
namespace {

using namespace host;
using Submitted = SimulatedGpu::Submitted;

SimulatedGpu::Work work_of_attention(std::span<const uint32_t> push) {
  const uint32_t items = push[static_cast<size_t>(attention_shaders::Word::items)];
  const uint32_t steps = push[static_cast<size_t>(attention_shaders::Word::steps)];
  return {.tiles = (items >> 16U) - (items & 0xffffU),
          .steps = ((steps >> 20U) & 0x3ffU) - ((steps >> 10U) & 0x3ffU)};
}

double longest_of(const std::vector<Submitted>& submissions) {
  return std::ranges::max(submissions, {}, &Submitted::seconds).seconds;
}

// Attention that needs only its main kernel, and its bits when the device has no simulated clock.
class LongAttention {
 public:
  LongAttention(uint64_t queries, uint64_t keys) : case_(without_mask(small_attention(queries, keys))) {
    require(Feature::software_driver);
    kernel_ = small_kernels(case_.attention()).front();
    whole = make_attention_plan(case_.attention(), device().facts(), kernel_);
    REQUIRE(whole.dispatches.size() == 1);
    bits_ = checked_output(case_, kernel_);
  }

  [[nodiscard]] CompiledPlan prepare(Device& on) const { return on.prepare(case_.attention(), kernel_); }

  // Checks the bits, and gives the submissions.
  std::vector<Submitted> run(Device& on, const CompiledPlan& compiled) {
    const ResidentAttention resident(on, case_, compiled.plan());
    gpu.take_submissions();
    on.run(compiled, resident.operands());
    const cases::Output output = resident.output();
    CHECK(output.stray_write.empty());
    CHECK((output.bytes == bits_));
    return gpu.take_submissions();
  }

  Shim shim;
  SimulatedGpu gpu{shim, work_of_attention};
  Plan whole;

 private:
  static Attention without_mask(Attention attention) {
    attention.has_mask = false;
    return attention;
  }

  AttentionCase case_;
  PlanOptions kernel_;
  std::vector<std::byte> bits_;
};

TEST_CASE("a watchdog kills attention in one piece, and spares it in slices", "[device][runtime]") {
  // One query has two tiles, and either outlasts the watchdog, so only a cut along the keys can help.
  LongAttention attention(1, 1024);
  const double seconds = 10 * attention.whole.seconds;
  attention.gpu.set_speed(attention.whole, seconds);
  attention.gpu.set_watchdog(seconds / 4);
  DeviceOptions options = Shim::options();

  options.submission_seconds = 100 * seconds;
  {
    Device unguarded(options);
    check_fails([&] { attention.run(unguarded, attention.prepare(unguarded)); }, Failure::device_lost,
                "lost");
  }
  options.submission_seconds = seconds / 8;
  Device guarded(options);
  CHECK(longest_of(attention.run(guarded, attention.prepare(guarded))) <= options.submission_seconds);
}

TEST_CASE("the rest of an attention is planned again as its pace is learnt", "[device][runtime]") {
  LongAttention attention(32, 256);
  attention.gpu.set_speed(attention.whole, attention.whole.seconds);
  DeviceOptions options = Shim::options();
  const double budget = options.submission_seconds = attention.whole.seconds / 2;
  Device paced(options);
  const CompiledPlan cautious = attention.prepare(paced);

  // Its dispatches grow, which those of one plan would not.
  const std::vector<Submitted> first = attention.run(paced, cautious);
  CHECK(std::ranges::max(first, {}, &Submitted::most_workgroups).most_workgroups >
        std::ranges::max(cautious.plan().dispatches, {}, &Dispatch::workgroups).workgroups);
  CHECK(longest_of(first) <= budget);
  CHECK(paced.context().compiled_pipelines() == 1);
}

TEST_CASE("the rest of an attention has the same bits from any of its passes", "[device][runtime]") {
  Attention attention = small_attention(3, 264);
  attention.has_sinks = true;
  const AttentionCase test_case(attention);
  PlanOptions options = small_kernels(attention, 3).back();
  const std::vector<std::byte> expected = checked_output(test_case, options);

  // The least workspace takes many rounds, with sums carried between them.
  options.workspace_limit = least_workspace_bytes(attention, device().facts(), options);
  options.slice_seconds = 1e-9;
  const CompiledPlan beginning = device().context().prepare(attention, options);
  const std::vector<Slice>& slices = beginning.plan().slices;
  options.slice_seconds = 0;
  size_t boundaries = 0;
  for (size_t stop = 1; stop < slices.size() && boundaries < 8; ++stop) {
    options.tiles_done = slices[stop].tiles_before;
    if (!options.tiles_done) continue;
    ++boundaries;
    const CompiledPlan rest = device().context().prepare(attention, options);
    const ResidentAttention resident(device(), test_case, beginning.plan());
    device().submit(
        [&](VkCommandBuffer commands) {
          beginning.record_dispatches(0, slices[stop].first_dispatch, commands, resident.operands());
        },
        0);
    device().submit([&](VkCommandBuffer commands) { rest.record(commands, resident.operands()); }, 0);
    CAPTURE(stop);
    CHECK((resident.output().bytes == expected));
  }
  CHECK(boundaries == 8);
}

}  // namespace
}  // namespace anygemm::test
