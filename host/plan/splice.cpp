#include "host/plan/splice.h"

#include <algorithm>
#include <vector>

namespace anygemm::host {
namespace {

void append_dispatch(Plan& whole, const Plan& part, size_t index, bool needs_barrier) {
  Dispatch dispatch = part.dispatches[index];
  const PipelineKey& key = part.pipelines[dispatch.pipeline];
  const auto known = std::ranges::find(whole.pipelines, key);
  dispatch.pipeline = static_cast<uint32_t>(known - whole.pipelines.begin());
  if (known == whole.pipelines.end()) whole.pipelines.push_back(key);
  dispatch.barrier_before = needs_barrier && !whole.dispatches.empty();
  whole.dispatches.push_back(std::move(dispatch));
  whole.slices.back().dispatch_count += 1;
}

bool fits(const Plan& whole, double seconds, const PlanOptions& options) {
  return !whole.exceeds_max_batch &&
         (options.slice_seconds == 0 || seconds * whole.headroom <= options.slice_seconds);
}

// Makes the last slice one that has room for this much more.
void make_room(Plan& whole, const Slice& more, const PlanOptions& options) {
  if (whole.slices.empty() || !fits(whole, whole.slices.back().seconds + more.seconds, options))
    whole.slices.push_back({.first_dispatch = whole.dispatches.size()});
  whole.slices.back().seconds += more.seconds;
  whole.slices.back().fallback_seconds += more.fallback_seconds;
}

void append_side_by_side(Plan& whole, std::span<const Plan> parts) {
  std::vector<size_t> next(parts.size());
  for (bool has_added = true; has_added;) {
    has_added = false;
    for (size_t index = 0; index < parts.size(); ++index) {
      const std::vector<Dispatch>& dispatches = parts[index].dispatches;
      const size_t first = next[index];
      size_t& own = next[index];
      for (; own < dispatches.size() && (own == first || !dispatches[own].barrier_before); ++own) {
        append_dispatch(whole, parts[index], own, !has_added);
        has_added = true;
      }
    }
  }
}

void append_in_turn(Plan& whole, const Plan& part, const PlanOptions& options) {
  for (const Slice& slice : part.slices) {
    make_room(whole, slice, options);
    for (size_t index = slice.first_dispatch; index < slice.first_dispatch + slice.dispatch_count; ++index)
      append_dispatch(whole, part, index, index == 0 || part.dispatches[index].barrier_before);
  }
}

}  // namespace

void append_stage(Plan& whole, std::span<const Plan> parts, const PlanOptions& options) {
  Slice all;
  for (const Plan& part : parts) {
    whole.headroom = std::max(whole.headroom, part.headroom);
    whole.exceeds_max_batch = whole.exceeds_max_batch || part.exceeds_max_batch;
    whole.seconds += part.seconds;
    whole.workgroups += part.workgroups;
    whole.is_tuned = whole.is_tuned || part.is_tuned;
    for (const Slice& slice : part.slices) {
      all.seconds += slice.seconds;
      all.fallback_seconds += slice.fallback_seconds;
    }
  }
  // Dispatches that overlapped would add up to more than the load limit.
  if (options.load_percent == 100 && fits(whole, all.seconds, options)) {
    make_room(whole, all, options);
    append_side_by_side(whole, parts);
  } else {
    for (const Plan& part : parts) append_in_turn(whole, part, options);
  }
  whole.window_end = whole.dispatch_count = whole.dispatches.size();
}

}  // namespace anygemm::host
