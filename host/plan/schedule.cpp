#include "host/plan/schedule.h"

#include <algorithm>
#include <utility>

#include "host/plan/arguments.h"
#include "host/plan/arithmetic.h"
#include "host/plan/cost_model.h"
#include "host/plan/pipeline_keys.h"
#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

// Keeps a dispatch's item and sum indices, and the loop counters that pass them, within 32 bits.
constexpr uint64_t kMaxIndex = uint64_t{1} << 30;
// A bound on one invocation's loop iterations in one item of the pack or the reduce kernel.
constexpr uint64_t kPassItemIterations = 2048;
// The pack and reduce kernels' workgroups that one compute unit holds.
constexpr uint64_t kPassOccupancy = 8;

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

class Scheduler {
 public:
  Scheduler(const Tiling& tiling, const PlanOptions& options, uint64_t workspace_limit)
      : tiling_(tiling),
        options_(options),
        main_workgroups_(workgroup_cap(resident_workgroups(tiling))),
        pass_workgroups_(workgroup_cap(kPassOccupancy * tiling.target.compute_units())),
        round_steps_(choose_round_steps(workspace_limit)),
        range_tiles_(choose_range_tiles(workspace_limit)) {
    offsets_.a = tiling.table_bytes + range_tiles_ * tiling.bytes_per_tile(is_resumable());
    offsets_.b = offsets_.a + tiling.packed_a.bytes;
    plan_.workspace_bytes = offsets_.b + tiling.packed_b.bytes;
  }

  Plan run() {
    if (tiling_.table_bytes != 0) add(table_pipeline(), table_arguments(tiling_), 1, false, launch_seconds());
    if (tiling_.packed_a.bytes != 0) add_packing(tiling_.product.a, offsets_.a);
    if (tiling_.packed_b.bytes != 0) add_packing(tiling_.product.b, offsets_.b);
    for (uint64_t first = 0; first < tiling_.tiles; first += range_tiles_) {
      add_range({first, std::min(range_tiles_, tiling_.tiles - first)});
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool is_resumable() const { return round_steps_ < tiling_.part_steps; }

  [[nodiscard]] bool fits_slice(double seconds) const {
    return options_.slice_seconds == 0 || seconds * options_.slowness <= options_.slice_seconds;
  }

  [[nodiscard]] uint64_t workgroup_cap(uint64_t resident) const {
    const uint64_t limit = tiling_.target.facts.max_workgroups;
    if (options_.load_percent == 100) return limit;
    return std::clamp<uint64_t>(resident * options_.load_percent / 100, 1, limit);
  }

  // The most items that `workgroups` can share without passing the driver's loop limit.
  [[nodiscard]] uint64_t items_within_loop_limit(uint64_t workgroups, uint64_t item_iterations) const {
    const uint64_t each = std::max<uint64_t>(tiling_.target.quirks.max_loop_iterations / item_iterations, 1);
    return std::min(workgroups * each, kMaxIndex);
  }

  // A part is cut into rounds when even one wave of workgroups would take too long over it.
  [[nodiscard]] uint64_t choose_round_steps(uint64_t workspace_limit) const {
    const uint64_t most = std::min(tiling_.part_steps, tiling_.loop_steps);
    if (most == 0 || tiling_.tiles_within(workspace_limit, true) == 0) return most;
    const uint64_t wave = std::min(resident_workgroups(tiling_), main_workgroups_);
    const uint64_t tiles = std::clamp<uint64_t>(wave / tiling_.parts, 1, tiling_.tiles);
    return most_that_fit(most, [&](uint64_t steps) {
      return fits_slice(main_seconds(tiling_, tiles, steps, main_workgroups_));
    });
  }

  [[nodiscard]] uint64_t choose_range_tiles(uint64_t workspace_limit) const {
    const Footprint& footprint = tiling_.footprint;
    const uint64_t iterations = footprint.item_iterations + round_steps_ * footprint.step_iterations;
    const bool reduces = tiling_.parts > 1 || tiling_.steps == 0;
    uint64_t most = std::min(tiling_.tiles_within(workspace_limit, is_resumable()),
                             items_within_loop_limit(main_workgroups_, iterations) / tiling_.parts);
    if (reduces) {
      const uint64_t quads = items_within_loop_limit(pass_workgroups_, kPassItemIterations) * kPassThreads;
      most = std::min(most, std::min(quads, kMaxIndex) / tiling_.tile_quads());
    }
    return most_that_fit(std::max<uint64_t>(most, 1), [&](uint64_t tiles) {
      return (tiling_.steps == 0 ||
              fits_slice(main_seconds(tiling_, tiles, round_steps_, main_workgroups_))) &&
             (!reduces || fits_slice(reduce_seconds(tiling_, tiles)));
    });
  }

  void add_packing(const Storage& input, uint64_t offset) {
    const PipelineKey pipeline = pack_pipeline(tiling_, input);
    const uint64_t items = pack_items(tiling_, input);
    const uint64_t most =
        most_that_fit(std::min(items, items_within_loop_limit(pass_workgroups_, kPassItemIterations)),
                      [&](uint64_t count) { return fits_slice(pack_seconds(tiling_, input, count)); });
    for (uint64_t first = 0; first < items; first += most) {
      const uint64_t count = std::min(most, items - first);
      add(pipeline, pack_arguments(tiling_, input, offset, {first, count}), std::min(count, pass_workgroups_),
          false, pack_seconds(tiling_, input, count));
    }
  }

  // One tile may have more parts than a low load limit can carry within the loop limit. The loop limit
  // wins, because passing it gives wrong results.
  [[nodiscard]] uint64_t workgroups_for(uint64_t items, uint64_t cap, uint64_t item_iterations) const {
    return std::max(std::min(items, cap), divide_up(items, items_within_loop_limit(1, item_iterations)));
  }

  void add_range(Range tiles) {
    // Ranges are independent unless they take turns with the workspace.
    const bool follows = tiles.first == 0 || tiling_.bytes_per_tile(is_resumable()) != 0;
    const Footprint& footprint = tiling_.footprint;
    for (uint64_t first = 0; first < tiling_.part_steps; first += round_steps_) {
      const Range steps{first, std::min(round_steps_, tiling_.part_steps - first)};
      const uint64_t workgroups =
          workgroups_for(tiles.count * tiling_.parts, main_workgroups_,
                         footprint.item_iterations + steps.count * footprint.step_iterations);
      add(main_pipeline(tiling_, is_resumable()), product_arguments(tiling_, offsets_, tiles, steps),
          workgroups, follows, main_seconds(tiling_, tiles.count, steps.count, main_workgroups_));
    }
    if (tiling_.parts > 1 || tiling_.steps == 0) {
      const uint64_t items = divide_up(tiles.count * tiling_.tile_quads(), kPassThreads);
      add(reduce_pipeline(tiling_), product_arguments(tiling_, offsets_, tiles, {}),
          workgroups_for(items, pass_workgroups_, kPassItemIterations), follows,
          reduce_seconds(tiling_, tiles.count));
    }
  }

  void add(const PipelineKey& pipeline, Dispatch dispatch, uint64_t workgroups, bool follows,
           double seconds) {
    const auto known = std::find(plan_.pipelines.begin(), plan_.pipelines.end(), pipeline);
    dispatch.pipeline = static_cast<uint32_t>(known - plan_.pipelines.begin());
    if (known == plan_.pipelines.end()) plan_.pipelines.push_back(pipeline);
    dispatch.workgroups = static_cast<uint32_t>(workgroups);
    // Dispatches that overlapped would add up to more than the load limit.
    dispatch.barrier_before = !plan_.dispatches.empty() && (follows || options_.load_percent < 100);

    seconds *= options_.slowness;
    const bool is_full = !plan_.slices.empty() && options_.slice_seconds != 0 &&
                         plan_.slices.back().seconds + seconds > options_.slice_seconds;
    if (plan_.slices.empty() || is_full) plan_.slices.push_back({.first_dispatch = plan_.dispatches.size()});
    plan_.slices.back().dispatch_count += 1;
    plan_.slices.back().seconds += seconds;
    plan_.seconds += seconds;
    plan_.dispatches.push_back(std::move(dispatch));
  }

  const Tiling& tiling_;
  const PlanOptions& options_;
  uint64_t main_workgroups_;
  uint64_t pass_workgroups_;
  uint64_t round_steps_;
  uint64_t range_tiles_;
  PackedOffsets offsets_;
  Plan plan_;
};

}  // namespace

Plan schedule(const Tiling& tiling, const PlanOptions& options, uint64_t workspace_limit) {
  return Scheduler(tiling, options, workspace_limit).run();
}

}  // namespace anygemm::host
