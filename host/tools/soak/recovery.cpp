#include "host/tools/soak/recovery.h"

#include <algorithm>

#include "host/tools/soak/schedule.h"

namespace anygemm::host::soak {
namespace {

// Below this, slicing costs more than a tenth of the speed.
constexpr double kLeastBudgetSeconds = 0.005;

uint32_t load_below(uint32_t percent) { return percent >= 50 ? percent - 25 : std::max(percent / 2, 1U); }

}  // namespace

void close_dead_run(Journal& journal) {
  const History& history = journal.history();
  if (history.runs.empty() || history.finish) return;
  const bool blames_disk = journal.ends_at_disk_failure();
  if (blames_disk) {
    journal.note(
        "A run stopped because the disk was full, or failed, so that the journal could not be written. That "
        "is no fault of the device, and lowered no limit.");
  }
  Outcome outcome = Outcome::interrupted;  // Before its first step, the device had no work to die of.
  if (history.steps.size() > history.first_step_of_run) {
    StepResult result = history.steps.back().result;
    const bool is_running = result.outcome == Outcome::running;
    if (blames_disk && is_running) {
      journal.add(StepResult{.outcome = Outcome::interrupted,
                             .message = "the disk was full, or failed",
                             .ended_at = history.seconds});
    } else if (is_fault(result.outcome)) {
      outcome = result.outcome;
    } else if (!blames_disk && result.outcome != Outcome::interrupted) {
      result.message = is_running ? "the journal ends in this step" : "the journal ends just after this step";
      outcome = result.outcome = Outcome::killed;
      result.ended_at = history.seconds;
      journal.add(result);
    }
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
  // The largest batch does not limit an attention, so a lower one would slow GEMMs and prevent nothing.
  if (faulty.step.pattern == Pattern::ladder && !faulty.step.is_attention())
    limits.max_batch = batch > 1 ? rungs_up_to(batch).end()[-2] : 1;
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

bool continues_schedule(const History& history, const SoakSettings& settings) {
  if (!history.finish || history.runs.back().settings != settings) return false;
  const Outcome outcome = history.finish->outcome;
  return outcome == Outcome::interrupted || (outcome == Outcome::passed && !limits_that_held(history));
}

std::optional<Profile> limits_that_held(const History& history) {
  if (!history.finish || history.finish->outcome != Outcome::passed) return std::nullopt;
  const StepCoverage coverage(history);
  if (coverage.steps_lacking() != 0) return std::nullopt;
  const SoakLimits& limits = history.runs.back().settings.limits;
  Profile profile{.load_percent = limits.load_percent,
                  .submission_seconds = limits.budget_seconds,
                  .max_batch = coverage.top_batch()};
  if (profile.max_batch == 0 && limits.max_batch < SoakLimits().max_batch)
    profile.max_batch = limits.max_batch;
  return profile;
}

}  // namespace anygemm::host::soak
