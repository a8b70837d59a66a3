#include "host/stress/recovery.h"

#include <algorithm>
#include <span>

#include "host/stress/schedule.h"

namespace anygemm::host::stress {
namespace {

// Below this, slicing costs more than a tenth of the speed.
constexpr double kLeastBudgetSeconds = 0.005;

uint32_t load_below(uint32_t percent) { return percent >= 50 ? percent - 25 : std::max(percent / 2, 1U); }

}  // namespace

void close_dead_run(Journal& journal) {
  const History& history = journal.history();
  if (history.runs.empty() || history.finish) return;
  Outcome outcome = Outcome::interrupted;  // Before its first step, the device had no work to die of.
  if (history.steps.size() > history.first_step_of_run) {
    StepResult result = history.steps.back().result;
    if (!is_fault(result.outcome) && result.outcome != Outcome::interrupted) {
      result.message = result.outcome == Outcome::running ? "the journal ends in this step"
                                                          : "the journal ends just after this step";
      result.outcome = Outcome::killed;
      result.ended_at = history.seconds;
      journal.add(result);
    }
    outcome = result.outcome;
  }
  journal.add(Finish{.outcome = outcome, .seconds = history.seconds});
}

SoakLimits limits_below(const StepRecord& faulty) {
  const Outcome outcome = faulty.result.outcome;
  SoakLimits limits = faulty.limits;
  if (outcome == Outcome::memory_growth) return limits;
  limits.load_percent = load_below(limits.load_percent);
  if (outcome == Outcome::too_hot) return limits;
  const uint64_t batch = faulty.step.shapes.front().n;
  if (faulty.step.pattern == Pattern::ladder) limits.max_batch = batch > 1 ? rungs_up_to(batch).end()[-2] : 1;
  // A machine that froze leaves the same journal as one that lost power.
  const bool may_be_watchdog = outcome != Outcome::wrong_result && outcome != Outcome::ecc_error;
  if (may_be_watchdog && limits.budget_seconds > kLeastBudgetSeconds) {
    limits.budget_seconds = std::max(limits.budget_seconds / 2, kLeastBudgetSeconds);
  }
  return limits;
}

SoakSettings settings_to_resume(const History& history) {
  SoakSettings settings = history.runs.back().settings;
  if (history.steps.size() > history.first_step_of_run && is_fault(history.steps.back().result.outcome)) {
    settings.limits = limits_below(history.steps.back());
  }
  return settings;
}

std::optional<Profile> limits_that_held(const History& history) {
  if (!history.finish || history.finish->outcome != Outcome::passed) return std::nullopt;
  const SoakLimits& limits = history.runs.back().settings.limits;
  Profile profile{.load_percent = limits.load_percent, .submission_seconds = limits.budget_seconds};
  for (const StepRecord& record : std::span(history.steps).subspan(history.first_step_of_schedule)) {
    if (record.result.outcome == Outcome::passed && record.step.pattern == Pattern::ladder) {
      profile.max_batch = std::max(profile.max_batch, record.step.shapes.front().n);
    }
  }
  if (profile.max_batch == 0 && limits.max_batch < SoakLimits().max_batch)
    profile.max_batch = limits.max_batch;
  return profile;
}

}  // namespace anygemm::host::stress
