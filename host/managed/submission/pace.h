// Learns each kernel's slowness on one device: its measured time over the planner's estimate. Safe from many
// threads.
#pragma once

#include <map>
#include <mutex>
#include <string>

namespace anygemm::host {

class Pace {
 public:
  // The slowness assumed for a kernel that has not run yet. The cost model knows an architecture, not this
  // GPU's clock.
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
