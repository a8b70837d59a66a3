#include "host/managed/submission/pacer.h"

#include <algorithm>
#include <utility>

#include "host/plan/pipeline_variants.h"

namespace anygemm::host {
namespace {

// A submission aims at this share of the budget. The rest absorbs the error of the estimate.
constexpr double kBudgetShare = 0.5;
// Slices are cut again once the pace has moved by this factor from the one that they were cut for.
constexpr double kPaceTolerance = 1.4;
// Planning again takes time, so a pace that swings must not be followed for ever.
constexpr int kMostCoarsenings = 8;
// Once a plan has started, only this many slices are searched for an overrun, so that a submission takes
// constant time.
constexpr size_t kSlicesAhead = 256;
// Whatever the budget, one submission must not outlast many steps of the ramp.
constexpr double kRampSubmissionSeconds = 2 * Ramp::kStepSeconds;

// Consecutive slices that go in one submission.
struct SliceRun {
  size_t end = 0;
  double seconds = 0;  // As the plan estimates.
};

SliceRun take_slices(const Plan& plan, size_t first, double seconds) {
  SliceRun run{.end = first + 1, .seconds = plan.slices[first].seconds};
  if (plan.exceeds_max_batch) return run;
  SliceRun to_boundary;
  for (const Slice& slice : std::span(plan.slices).subspan(run.end)) {
    if (slice.tiles_before) to_boundary = run;
    // Between ranges of tiles is the better place to stop: only from there can the rest be planned again.
    if (run.seconds + slice.seconds > seconds) return to_boundary.end != 0 ? to_boundary : run;
    run.seconds += slice.seconds;
    ++run.end;
  }
  return run;
}

uint64_t lower_batch(uint64_t x, uint64_t y) {
  return strictest({.max_batch = x}, {.max_batch = y}).max_batch;
}

}  // namespace

PlanOptions Pacer::limited(PlanOptions asked) const {
  const Profile& limits = queue_.limits();
  // A value out of range is left for the planner to refuse.
  if (asked.load_percent <= 100) asked.load_percent = std::min(asked.load_percent, limits.load_percent);
  const double most = kBudgetShare * limits.submission_seconds;
  asked.slice_seconds = asked.slice_seconds == 0 ? most : std::min(asked.slice_seconds, most);
  asked.max_batch = lower_batch(asked.max_batch, limits.max_batch);
  return asked;
}

void Pacer::forget_pace() {
  pace_.forget();
  callers_pace_.forget();
}

double Pacer::target_seconds() const {
  const double seconds = kBudgetShare * queue_.limits().submission_seconds;
  const bool is_ramping = queue_.ramped_load_percent() < queue_.limits().load_percent;
  return is_ramping ? std::min(seconds, kRampSubmissionSeconds) : seconds;
}

std::optional<PlanOptions> Pacer::better_options(const CompiledPlan& compiled, const PlanOptions& asked,
                                                 size_t first, bool may_coarsen) const {
  const Plan& plan = compiled.plan();
  const PlanOptions& had = compiled.options();
  const double target = target_seconds();
  const double slowness = pace_.slowness(plan.kernel);
  const double correction = slowness / had.slowness;
  const double slice_seconds = asked.slice_seconds == 0 ? target : std::min(asked.slice_seconds, target);
  const uint32_t load_percent = std::min(asked.load_percent, queue_.ramped_load_percent());
  const uint64_t max_batch = lower_batch(asked.max_batch, queue_.limits().max_batch);

  // A slice that overruns although it was cut for this pace cannot be made shorter.
  const double tolerated = kPaceTolerance * target;
  const auto overruns = [&](const Slice& slice) {
    return slice.seconds * plan.headroom * correction > tolerated;
  };
  std::span<const Slice> ahead = std::span(plan.slices).subspan(first);
  if (first != 0) ahead = ahead.first(std::min(ahead.size(), kSlicesAhead));
  const bool is_too_coarse = (had.slice_seconds == 0 || had.slice_seconds * correction > tolerated) &&
                             std::ranges::any_of(ahead, overruns);
  // A caller who asked for shorter slices than the budget needs keeps them.
  const bool is_too_fine = may_coarsen && first + 1 < plan.slices.size() && slice_seconds == target &&
                           !plan.exceeds_max_batch &&
                           had.slice_seconds * correction * kPaceTolerance < target;
  if (!is_too_coarse && !is_too_fine && load_percent == had.load_percent && max_batch == had.max_batch)
    return std::nullopt;

  PlanOptions better = had;
  better.forced_kernel = plan.kernel;
  better.slowness = slowness;
  better.slice_seconds = slice_seconds;
  better.load_percent = load_percent;
  better.max_batch = max_batch;
  better.listing = Listing::window;
  better.window_start = 0;
  return better;
}

std::optional<CompiledPlan> Pacer::refitted(const CompiledPlan& compiled, bool keeps_workspace) const {
  std::optional<PlanOptions> better = better_options(compiled, compiled.options(), 0, true);
  if (!better) return std::nullopt;
  if (keeps_workspace) better->workspace_limit = compiled.plan().workspace_bytes;
  return CompiledPlan(compiled, *better, plan_request(compiled.request(), context_.facts(), *better));
}

CompiledPlan Pacer::continuation(const CompiledPlan& compiled, const PlanOptions& options) const {
  Plan plan = plan_request(compiled.request(), context_.facts(), options);
  // The device would fall idle while a pipeline was compiled.
  borrow_pipelines(plan, compiled.plan(), [&](const PipelineKey& key) { return context_.has_compiled(key); });
  return {compiled, options, std::move(plan)};
}

void Pacer::submit(const Queue::Lock& lock, const CompiledPlan& compiled, const PlanOptions& asked,
                   std::span<Operands> groups, const std::shared_ptr<double>& total) {
  std::optional<CompiledPlan> rest;
  const CompiledPlan* current = &compiled;
  int coarsenings = 0;
  size_t first = submit_slices(lock, compiled, 0, groups, total);
  const Plan& plan = compiled.plan();
  const auto has_more = [&] {
    const Plan& listed = current->plan();
    return first < listed.slices.size() || listed.window_end < listed.dispatch_count;
  };
  const auto go_on_with = [&](const PlanOptions& options) {
    current = &rest.emplace(continuation(compiled, options));
    first = 0;
  };
  // Only one submission may rest on a guess of the speed, so the first is measured before the second is made.
  if (has_more() && !plan.exceeds_max_batch && !pace_.is_measured(plan.kernel)) queue_.wait_for_all(lock);
  while (has_more()) {
    if (first == current->plan().slices.size()) {
      PlanOptions next = current->options();
      next.forced_kernel = plan.kernel;
      next.listing = Listing::window;
      next.window_start = current->plan().window_end;
      go_on_with(next);
    }
    queue_.make_room(lock, target_seconds());

    const std::optional<uint64_t> tiles_done = current->plan().slices[first].tiles_before;
    std::optional<PlanOptions> better =
        tiles_done ? better_options(*current, asked, first, coarsenings < kMostCoarsenings) : std::nullopt;
    if (better) {
      if (better->slowness < current->options().slowness) ++coarsenings;
      better->tiles_done = tiles_done;
      better->workspace_limit = plan.workspace_bytes;
      go_on_with(*better);
    }
    first = submit_slices(lock, *current, first, groups, total);
  }
}

size_t Pacer::submit_slices(const Queue::Lock& lock, const CompiledPlan& compiled, size_t first,
                            std::span<Operands> groups, const std::shared_ptr<double>& total) {
  const Plan& plan = compiled.plan();
  const double correction = pace_.slowness(plan.kernel) / compiled.options().slowness;
  const SliceRun run = take_slices(plan, first, target_seconds() / (correction * plan.headroom));
  const size_t first_dispatch = plan.slices[first].first_dispatch;
  const Slice& last = plan.slices[run.end - 1];

  const auto record = [&](Recording& recording) {
    recording.add(compiled, first_dispatch, last.first_dispatch + last.dispatch_count - first_dispatch,
                  groups);
  };
  // Fallback time is usually not needed, and that must not make the kernel look fast.
  double usual_seconds = 0;
  for (size_t slice = first; slice < run.end; ++slice)
    usual_seconds += plan.slices[slice].seconds - plan.slices[slice].fallback_seconds;
  const auto on_complete = [this, total, kernel = plan.kernel, headroom = plan.headroom,
                            skips_work = plan.skips_work,
                            estimate = usual_seconds / compiled.options().slowness](double seconds) {
    pace_.observe(kernel, estimate, skips_work ? std::max(seconds, estimate) : seconds,
                  queue_.limits().submission_seconds / headroom);
    if (total) *total += seconds;
  };
  queue_.submit(lock, {.name = plan.kernel,
                       .record = record,
                       .estimated_seconds = run.seconds * correction,
                       .load_percent = compiled.options().load_percent,
                       .on_complete = on_complete});
  return run.end;
}

void Pacer::submit(const Queue::Lock& lock, const std::string& kind, const MarkedRecorder& record,
                   double nominal_seconds) {
  const auto on_complete = [this, kind, nominal_seconds](double seconds) {
    callers_pace_.observe(kind, nominal_seconds, seconds, queue_.limits().submission_seconds);
  };
  queue_.submit(lock, {.name = kind,
                       .record = record,
                       .estimated_seconds = nominal_seconds * callers_pace_.slowness(kind),
                       .load_percent = queue_.ramped_load_percent(),
                       .on_complete = on_complete});
}

}  // namespace anygemm::host
