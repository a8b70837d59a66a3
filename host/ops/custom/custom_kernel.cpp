#include "host/ops/custom/custom_kernel.h"

#include <algorithm>
#include <cmath>

#include "host/core/error.h"
#include "host/device/target.h"
#include "host/plan/plan_builder.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Where each push constant starts, in words.
enum class Word : uint32_t { marks = 0, first_item = 2, end_item = 3 };

// A shader's loop over items adds the workgroup count to a 32-bit index, which must not wrap.
constexpr uint64_t kMaxItems = uint64_t{1} << 31U;
constexpr double kLaunchSeconds = 3e-6;
// A load limit takes its share of this many workgroups on each compute unit. Small workgroups could be more,
// and would then be limited further than was asked, which errs on the safe side.
constexpr uint64_t kAssumedOccupancy = 4;

[[noreturn]] void refuse(const std::string& fault, Failure failure = Failure::invalid_argument) {
  throw Error(failure, "kernel." + fault);
}

void check_kernel(const CustomKernel& kernel) {
  if (kernel.name.empty()) refuse("name is empty");
  if (kernel.constants.empty() || kernel.constants[0] == 0)
    refuse("constants must start with the workgroup size, which is at least 1");
  if (kernel.argument_bytes > kMaxArgumentBytes) {
    refuse("argument_bytes is " + to_string(kernel.argument_bytes) + "; the most is " +
           to_string(kMaxArgumentBytes));
  }
  if (kernel.items > kMaxItems)
    refuse("items is " + to_string(kernel.items) + "; the most is " + to_string(kMaxItems));
  if (!std::isfinite(kernel.seconds) || kernel.seconds < 0)
    refuse("seconds must be zero or a positive number");
}

void check_device(const CustomKernel& kernel, const Target& target) {
  const uint32_t workgroup_size = kernel.constants[0];
  const std::string size_text = "constants[0], the workgroup size, is " + to_string(workgroup_size);
  if (workgroup_size > target.facts.max_invocations)
    refuse(size_text + "; this device allows " + to_string(target.facts.max_invocations),
           Failure::unsupported);
  if (kernel.item_iterations >= target.quirks.max_loop_iterations) {
    refuse("item_iterations is " + to_string(kernel.item_iterations) + ", and this driver ends loops after " +
               to_string(target.quirks.max_loop_iterations) + "; make the items smaller",
           Failure::unsupported);
  }
  if (!kernel.uses_matrix_units) return;
  if (target.facts.matrix_shapes.empty())
    refuse("uses_matrix_units is set, and this device has none enabled", Failure::unsupported);
  if (workgroup_size % target.matrix_subgroup_size() != 0)
    refuse(size_text + "; it must be a multiple of " + to_string(target.matrix_subgroup_size()));
}

Dispatch arguments_for(uint64_t first, uint64_t count) {
  Push push(Word::marks);
  push.word(Word::first_item, first);
  push.word(Word::end_item, first + count);
  return push.take();
}

}  // namespace

Plan make_custom_plan(const CustomKernel& kernel, const DeviceFacts& facts, const PlanOptions& options) {
  const Target target(facts);
  check_kernel(kernel);
  check_device(kernel, target);
  validate(options);

  PipelineKey key{.module = kernel.name,
                  .custom_module = kernel.module,
                  .constants = kernel.constants,
                  .drops_rounding_mode = !facts.rounds_to_nearest,
                  .is_long = true};
  if (kernel.uses_matrix_units) require_matrix_subgroups(key, target);
  // The loop over items takes an iteration too.
  const uint64_t iterations = kernel.item_iterations + 1;
  const auto seconds_of = [&](uint64_t count) {
    const double share = static_cast<double>(count) / static_cast<double>(kernel.items);
    return kLaunchSeconds + (kernel.seconds * share * 100 / options.load_percent);
  };

  Plan plan = PlanBuilder::build(target, options, 0, [&](PlanBuilder& builder) {
    uint64_t cap = builder.workgroup_cap(kAssumedOccupancy * target.compute_units());
    if (kernel.workgroups_per_unit != 0)
      cap = std::min(cap, uint64_t{kernel.workgroups_per_unit} * target.compute_units());
    builder.add_items(key, {.count = kernel.items,
                            .workgroup_cap = cap,
                            .item_iterations = iterations,
                            .seconds = seconds_of,
                            .arguments = arguments_for,
                            .are_tiles = true});
  });
  plan.kernel = kernel.name;
  plan.needs.argument_bytes = static_cast<uint8_t>(kernel.argument_bytes);
  return plan;
}

}  // namespace anygemm::host
