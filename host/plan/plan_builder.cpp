#include "host/plan/plan_builder.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

// The workgroups of a pass before or after the main kernel that one compute unit holds.
constexpr uint64_t kPassOccupancy = 8;
// Planning these takes a few milliseconds, and running them takes at least as long.
constexpr uint64_t kWindowDispatches = 4096;

}  // namespace

void validate(const PlanOptions& options) {
  const auto refuse = [](const std::string& fault) { throw Error(Failure::invalid_argument, fault); };
  if (!std::isfinite(options.slice_seconds) || options.slice_seconds < 0) {
    refuse("slice_seconds must be zero or a positive number");
  }
  if (!std::isfinite(options.slowness) || options.slowness <= 0) refuse("slowness must be a positive number");
  if (options.load_percent < 1 || options.load_percent > 100) {
    refuse("load_percent is " + std::to_string(options.load_percent) + "; it must be from 1 to 100");
  }
}

void refuse_too_many_dispatches(const Plan& plan) {
  throw Error(Failure::unsupported,
              "the plan has " + std::to_string(plan.dispatch_count) + " dispatches, and at most " +
                  std::to_string(kMaxDispatches) +
                  " can be listed or recorded; divide the work, or raise the time budget, the load limit, "
                  "the largest batch or the workspace limit");
}

PlanBuilder::PlanBuilder(const Target& target, const PlanOptions& options, uint64_t window_size)
    : target_(target), options_(options), window_end_(saturating_add(options.window_start, window_size)) {}

Plan PlanBuilder::build(const Target& target, const PlanOptions& options, uint64_t groups,
                        const std::function<void(PlanBuilder&)>& add_all) {
  const auto list = [&](uint64_t window_size, uint64_t expected) {
    PlanBuilder builder(target, options, window_size);
    builder.plan_.dispatches.reserve(expected);
    add_all(builder);
    builder.plan_.window_end = std::min(builder.window_end_, builder.plan_.dispatch_count);
    return std::move(builder.plan_);
  };
  // Each window costs a walk over the groups, so it grows with them.
  Plan plan = list(kWindowDispatches + groups, options.continues() ? 0 : groups + 1);
  if (plan.is_whole() || options.listing == Listing::window) return plan;
  const uint64_t count = plan.dispatch_count;
  if (count <= kMaxDispatches + groups) {
    plan = {};
    return list(count, count);
  }
  if (options.listing == Listing::whole) refuse_too_many_dispatches(plan);
  return plan;
}

void PlanBuilder::for_each_part(uint64_t total, uint64_t each,
                                const std::function<void(uint64_t, uint64_t)>& add_part) {
  for (uint64_t first = 0; first < total; first += each) {
    const uint64_t dispatches = plan_.dispatch_count;
    const uint64_t workgroups = plan_.workgroups;
    const double seconds = plan_.seconds;
    add_part(first, std::min(each, total - first));
    if (total - first < 2 * each) continue;

    const uint64_t next = plan_.dispatch_count;
    uint64_t skipped = (total - first) / each - 1;
    if (next < window_end_) {
      if (next >= options_.window_start) continue;
      skipped = std::min(skipped, (options_.window_start - next) / (next - dispatches));
    }
    plan_.dispatch_count = saturating_add(next, saturating_multiply(skipped, next - dispatches));
    plan_.workgroups += skipped * (plan_.workgroups - workgroups);
    plan_.seconds += static_cast<double>(skipped) * (plan_.seconds - seconds);
    first += skipped * each;
  }
}

bool PlanBuilder::fits_slice(double seconds) const {
  return options_.slice_seconds == 0 || seconds * options_.slowness <= options_.slice_seconds;
}

uint64_t PlanBuilder::workgroup_cap(uint64_t resident) const {
  const uint64_t limit = target_.facts.max_workgroups;
  if (options_.load_percent == 100) return limit;
  return std::clamp<uint64_t>(resident * options_.load_percent / 100, 1, limit);
}

uint64_t PlanBuilder::pass_workgroup_cap() const {
  return workgroup_cap(kPassOccupancy * target_.compute_units());
}

uint64_t PlanBuilder::items_within_loop_limit(uint64_t workgroups, uint64_t item_iterations) const {
  const uint64_t each = std::max<uint64_t>(target_.quirks.max_loop_iterations / item_iterations, 1);
  return std::min(workgroups * each, kMaxIndex);
}

void PlanBuilder::add(PipelineKey pipeline, Dispatch dispatch, const Work& work) {
  // One tile may have more parts than a low load limit can carry within the loop limit. The loop limit wins,
  // because passing it gives wrong results.
  const uint64_t workgroups =
      std::max(std::min(work.items, work.workgroup_cap),
               divide_up(work.items, items_within_loop_limit(1, work.item_iterations)));
  dispatch.workgroups = static_cast<uint32_t>(workgroups);
  // One pipeline serves every load below 100%, so that a ramp does not stall to compile.
  const bool one_item = workgroups == work.items && options_.load_percent == 100;
  if (pipeline.one_item_constant != 0) pipeline.constants.at(pipeline.one_item_constant) = one_item ? 1 : 0;
  const auto known = std::find(plan_.pipelines.begin(), plan_.pipelines.end(), pipeline);
  dispatch.pipeline = static_cast<uint32_t>(known - plan_.pipelines.begin());
  if (known == plan_.pipelines.end()) plan_.pipelines.push_back(std::move(pipeline));
  // Dispatches that overlapped would add up to more than the load limit.
  dispatch.barrier_before = plan_.dispatch_count != 0 && (work.follows || options_.load_percent < 100);

  const double seconds = work.seconds * options_.slowness;
  const std::optional<uint64_t> tiles_before = std::exchange(tiles_before_, std::nullopt);
  const bool breaks_slice = std::exchange(breaks_slice_, false);
  const uint64_t number = std::exchange(plan_.dispatch_count, saturating_add(plan_.dispatch_count, 1));
  if (!work.is_fallback) plan_.seconds += seconds;
  plan_.workgroups += workgroups;
  if (number < options_.window_start || number >= window_end_) return;
  if (breaks_slice || plan_.slices.empty() || overflows_slice(seconds)) {
    plan_.slices.push_back({.first_dispatch = plan_.dispatches.size(), .tiles_before = tiles_before});
  }
  plan_.slices.back().dispatch_count += 1;
  plan_.slices.back().seconds += seconds;
  if (work.is_fallback) plan_.slices.back().fallback_seconds += seconds;
  plan_.dispatches.push_back(std::move(dispatch));
}

void PlanBuilder::add_items(const PipelineKey& pipeline, const Items& items) {
  if (items.count == 0) return;
  const uint64_t before = items.tiles_before;
  const uint64_t done =
      items.are_tiles ? std::clamp(options_.tiles_done.value_or(0), before, before + items.count) - before
                      : 0;
  const uint64_t most = most_that_fit(
      std::min(items.count, items_within_loop_limit(items.workgroup_cap, items.item_iterations)),
      [&](uint64_t count) { return fits_slice(items.seconds(count)); });
  for_each_part(items.count - done, most, [&](uint64_t offset, uint64_t count) {
    const double seconds = items.seconds(count);
    if (items.are_tiles) begin_range(before + done + offset, seconds, false);
    add(pipeline, items.arguments(done + offset, count),
        {count, items.workgroup_cap, items.item_iterations, seconds, items.follows && offset == 0});
  });
}

void PlanBuilder::begin_range(uint64_t first_tile, double seconds, bool stands_apart) {
  tiles_before_ = first_tile;
  breaks_slice_ = stands_apart || overflows_slice(seconds * options_.slowness);
}

bool PlanBuilder::overflows_slice(double scaled_seconds) const {
  return !plan_.slices.empty() && options_.slice_seconds != 0 &&
         plan_.slices.back().seconds + scaled_seconds > options_.slice_seconds;
}

void require_matrix_subgroups(PipelineKey& key, const Target& target) {
  key.full_subgroups = true;
  if (target.facts.choose_subgroup_size) key.required_subgroup_size = target.matrix_subgroup_size();
}

}  // namespace anygemm::host
