#include "host/managed/submission/ramp.h"

#include <algorithm>

namespace anygemm::host {

uint32_t Ramp::load_percent(uint32_t limit, Clock::time_point now) const {
  if (limit == 100) return limit;
  const std::scoped_lock lock(mutex_);
  return std::max(limit * (is_idle(now) ? 1 : step_) / kSteps, 1U);
}

void Ramp::submitted(Clock::time_point now, double estimated_seconds) {
  const std::scoped_lock lock(mutex_);
  if (is_idle(now)) {
    step_ = 1;
    seconds_at_step_ = 0;
    left_idle_ = now;
  }
  is_step_used_ = true;
  last_submission_ = now;
  seconds_in_flight_ += estimated_seconds;
}

void Ramp::completed(Clock::time_point submitted_at, double estimated_seconds, double measured_seconds) {
  const std::scoped_lock lock(mutex_);
  seconds_in_flight_ = std::max(seconds_in_flight_ - estimated_seconds, 0.0);
  last_end_ = std::max(last_end_, submitted_at) +
              std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(measured_seconds));
  if (submitted_at < left_idle_ || step_ == kSteps) return;
  seconds_at_step_ += measured_seconds;
  if (seconds_at_step_ < kStepSeconds || !is_step_used_) return;
  is_step_used_ = false;
  seconds_at_step_ = 0;
  ++step_;
}

void Ramp::restart() {
  const std::scoped_lock lock(mutex_);
  step_ = 0;
}

bool Ramp::is_idle(Clock::time_point now) const {
  if (step_ == 0) return true;
  const std::chrono::duration<double> quiet = now - std::max(last_end_, last_submission_);
  return quiet.count() > seconds_in_flight_ + kIdleSeconds;
}

}  // namespace anygemm::host
