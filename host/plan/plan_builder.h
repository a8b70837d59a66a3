#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "host/device/target.h"
#include "host/plan/plan.h"

// Slicing, which every operation shares. An operation says what work it has and what that costs, and the
// builder keeps it within the time budget, the load limit and the driver's limits.
namespace anygemm::host {

// Keeps a dispatch's item and accumulator indices, and the loop counters that pass them, within 32 bits.
inline constexpr uint64_t kMaxIndex = uint64_t{1} << 30U;

// The largest count in [1, most] that passes a test which holds up to some count; 1 if none does.
template <typename Fits>
uint64_t most_that_fit(uint64_t most, Fits fits) {
  if (fits(most)) return most;
  uint64_t low = 1;
  while (most - low > 1) {
    const uint64_t middle = low + (most - low) / 2;
    (fits(middle) ? low : most) = middle;
  }
  return low;
}

// Throws for a time budget, a slowness or a load limit that makes no sense.
void validate(const PlanOptions& options);

// Gives a pipeline that uses cooperative matrices the subgroups that those need.
void require_matrix_subgroups(PipelineKey& key, const Target& target);

// For a plan with more than kMaxDispatches.
[[noreturn]] void refuse_too_many_dispatches(const Plan& plan);

// Collects dispatches into slices, under the time budget, the load limit and the driver's limits. Those
// outside the window that the options ask for are only counted.
class PlanBuilder {
 public:
  // `add_all` may be called twice, as a plan is counted before it takes much memory.
  static Plan build(const Target& target, const PlanOptions& options, uint64_t groups,
                    const std::function<void(PlanBuilder&)>& add_all);

  [[nodiscard]] bool fits_slice(double seconds) const;
  // The most workgroups of one dispatch, for a kernel of which the device holds `resident` at once.
  [[nodiscard]] uint64_t workgroup_cap(uint64_t resident) const;
  [[nodiscard]] uint64_t pass_workgroup_cap() const;
  // The most items that this many workgroups can share without exceeding the driver's loop limit.
  [[nodiscard]] uint64_t items_within_loop_limit(uint64_t workgroups, uint64_t item_iterations) const;

  struct Work {
    uint64_t items = 1;
    uint64_t workgroup_cap = 1;
    uint64_t item_iterations = 1;
    double seconds = 0;
    bool follows = false;      // It reads or overwrites what an earlier dispatch wrote or read.
    bool is_fallback = false;  // It takes its seconds on rare inputs only, and otherwise ends at once.
  };
  void add(PipelineKey pipeline, Dispatch dispatch, const Work& work);
  // Says that the next dispatches compute a range of tiles in `seconds`. They start a slice if they must
  // stand apart or do not all fit the last one, so that the rest of the GEMM can be planned from there.
  void begin_range(uint64_t first_tile, double seconds, bool stands_apart);

  // Independent items of equal cost, any range of which one dispatch can take.
  struct Items {
    uint64_t count = 0;
    uint64_t workgroup_cap = 1;
    uint64_t item_iterations = 1;
    std::function<double(uint64_t count)> seconds;
    std::function<Dispatch(uint64_t first, uint64_t count)> arguments;
    bool follows = false;    // As in Work.
    bool are_tiles = false;  // All of the plan's work is numbered, so the rest can be planned from any range.
    uint64_t tiles_before = 0;  // The number of the first.
  };
  // Cuts them into the longest dispatches that keep to the limits.
  void add_items(const PipelineKey& pipeline, const Items& items);

  // Calls add_part(first, count) for each part of `total` things, `each` at a time. Parts of one size must
  // add dispatches of the same pipelines and cost, so that those outside the window can be skipped at once.
  void for_each_part(uint64_t total, uint64_t each, const std::function<void(uint64_t, uint64_t)>& add_part);

 private:
  PlanBuilder(const Target& target, const PlanOptions& options, uint64_t window_size);

  [[nodiscard]] bool overflows_slice(double scaled_seconds) const;

  const Target& target_;
  const PlanOptions& options_;
  uint64_t window_end_;
  Plan plan_;
  bool breaks_slice_ = false;  // These two are for the next dispatch.
  std::optional<uint64_t> tiles_before_;
};

}  // namespace anygemm::host
