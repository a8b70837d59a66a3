#pragma once

#include <map>
#include <mutex>
#include <string>

namespace anygemm::host {

// How much slower than the planner's estimate each kernel has run on one device. Safe from many threads.
class Pace {
 public:
  // Assumed of a kernel that has not run yet. The cost model knows a family of GPUs, not this one's clock.
  static constexpr double kFirstSlowness = 16;

  [[nodiscard]] double slowness(const std::string& kernel) const;
  [[nodiscard]] bool is_measured(const std::string& kernel) const;
  // `estimated_seconds` is at a slowness of 1.
  void observe(const std::string& kernel, double estimated_seconds, double measured_seconds,
               double budget_seconds);
  void forget();

 private:
  mutable std::mutex mutex_;
  std::map<std::string, double> slowness_;
};

}  // namespace anygemm::host
