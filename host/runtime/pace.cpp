#include "host/runtime/pace.h"

#include <algorithm>

namespace anygemm::host {
namespace {

// Caution is given up by halves. It returns faster, but not at once: a software driver compiles a kernel
// within its first submission, which then looks thousands of times too slow.
constexpr double kLargestFall = 2;
constexpr double kLargestRise = 8;
// A submission shorter than this share of the budget is mostly overhead, so it overstates the slowness.
constexpr double kTellingShare = 0.125;
constexpr double kLeastSlowness = 1.0 / 64;
constexpr double kMostSlowness = 1e6;

}  // namespace

double Pace::slowness(const std::string& kernel) const {
  const std::scoped_lock lock(mutex_);
  const auto found = slowness_.find(kernel);
  return found != slowness_.end() ? found->second : kFirstSlowness;
}

void Pace::observe(const std::string& kernel, double estimated_seconds, double measured_seconds) {
  if (estimated_seconds <= 0 || measured_seconds <= 0) return;
  const std::scoped_lock lock(mutex_);
  double& slowness = slowness_.try_emplace(kernel, kFirstSlowness).first->second;
  const double highest =
      measured_seconds > kTellingShare * budget_seconds_ ? slowness * kLargestRise : slowness;
  slowness = std::clamp(measured_seconds / estimated_seconds, slowness / kLargestFall, highest);
  slowness = std::clamp(slowness, kLeastSlowness, kMostSlowness);
}

}  // namespace anygemm::host
