#include "host/managed/submission/pace.h"

#include <algorithm>
#include <cmath>

namespace anygemm::host {
namespace {

// One measurement can at most halve the slowness. It can raise it more, but not without limit: a software
// driver compiles a kernel within its first submission, which then looks thousands of times too slow.
constexpr double kLargestFall = 2;
constexpr double kLargestRise = 8;
// A submission shorter than this share of the budget is mostly overhead, so it may not raise the slowness.
constexpr double kShareToRise = 0.125;
// One that was expected to be shorter than this share says nothing of long ones, so it may not lower it.
constexpr double kShareToFall = 1.0 / 64;
// Up to this share, the allowed fall grows with the submission's length. The short last slice of a GEMM fills
// only part of the device, and is estimated poorly.
constexpr double kShareToFallFully = 0.25;
constexpr double kLeastSlowness = 1.0 / 64;
constexpr double kMostSlowness = 1e6;

}  // namespace

double Pace::slowness(const std::string& kernel) const {
  const std::scoped_lock lock(mutex_);
  const auto found = slowness_.find(kernel);
  return found != slowness_.end() ? found->second : kFirstSlowness;
}

bool Pace::is_measured(const std::string& kernel) const {
  const std::scoped_lock lock(mutex_);
  return slowness_.contains(kernel);
}

void Pace::observe(const std::string& kernel, double estimated_seconds, double measured_seconds,
                   double budget_seconds) {
  if (estimated_seconds <= 0) return;
  const std::scoped_lock lock(mutex_);
  const auto found = slowness_.find(kernel);
  const double before = found != slowness_.end() ? found->second : kFirstSlowness;
  const bool may_rise = measured_seconds > kShareToRise * budget_seconds;
  const double expected_share = estimated_seconds * before / budget_seconds;
  const bool may_fall = expected_share > kShareToFall;
  if (!may_rise && !may_fall) return;
  // A clock that stood still has measured nothing.
  const double seen = measured_seconds > 0 ? measured_seconds / estimated_seconds : before;
  const double fall = std::lerp(1.0, kLargestFall, std::min(expected_share / kShareToFallFully, 1.0));
  const double after =
      std::clamp(seen, may_fall ? before / fall : before, may_rise ? before * kLargestRise : before);
  slowness_[kernel] = std::clamp(after, kLeastSlowness, kMostSlowness);
}

void Pace::forget() {
  const std::scoped_lock lock(mutex_);
  slowness_.clear();
}

}  // namespace anygemm::host
