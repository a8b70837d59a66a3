// Ramps the load up from idle to its limit, so that the power supply never meets all of it at once. Each step
// of the ramp lasts until the device has done kStepSeconds of work. At a limit of 100% there is no ramp. Safe
// from many threads.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

namespace anygemm::host {

class Ramp {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr uint32_t kSteps = 8;
  static constexpr double kStepSeconds = 0.025;
  // A device that has had no work for so long starts from the first step again.
  static constexpr double kIdleSeconds = 1;

  // For work that would be submitted now.
  [[nodiscard]] uint32_t load_percent(uint32_t limit, Clock::time_point now) const;

  // Call these for every submission, in order, when it is made and when it is seen to be complete.
  void submitted(Clock::time_point now, double estimated_seconds);
  void completed(Clock::time_point submitted_at, double estimated_seconds, double measured_seconds);
  void restart();

 private:
  [[nodiscard]] bool is_idle(Clock::time_point now) const;

  mutable std::mutex mutex_;
  uint32_t step_ = 0;  // From 1; zero before the first submission.
  double seconds_at_step_ = 0;
  bool is_step_used_ = false;  // Several submissions may complete at once, and must not skip a step.
  Clock::time_point left_idle_;
  // Completion is seen only at the next call, perhaps much later, so the end of the work is estimated.
  Clock::time_point last_end_;
  double seconds_in_flight_ = 0;
  Clock::time_point last_submission_;
};

}  // namespace anygemm::host
