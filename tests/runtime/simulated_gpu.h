// Gives a software driver the clock and the watchdog of a GPU. Whatever the real clock says, a submission
// takes a fixed time for each step of each tile. It suits plans that have only a main kernel.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "host/plan/plan.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {

class SimulatedGpu {
 public:
  // What one dispatch does, as its push constants say.
  struct Work {
    uint32_t tiles = 0;
    uint32_t steps = 0;  // Of each.
  };
  using WorkReader = Work (*)(std::span<const uint32_t> push);
  static Work work_of_gemm(std::span<const uint32_t> push);

  explicit SimulatedGpu(Shim& shim, WorkReader work_of = work_of_gemm);

  // From now on, the work that `whole` computes takes so long.
  void set_speed(const host::Plan& whole, double seconds);
  // A longer submission does not run, and loses the device, until another is created.
  void set_watchdog(double seconds) { watchdog_seconds_ = seconds; }

  struct Submitted {
    double seconds = 0;
    uint32_t tiles = 0;
    uint32_t most_workgroups = 0;  // Of one dispatch.
  };
  // Those with a dispatch, since the last call.
  std::vector<Submitted> take_submissions();

 private:
  void watch_recording(Shim& shim);
  void watch_queue(Shim& shim);

  WorkReader work_of_;
  double tick_seconds_;
  double step_seconds_ = 0;
  double watchdog_seconds_ = std::numeric_limits<double>::infinity();
  bool is_lost_ = false;
  Submitted recording_;
  std::map<VkQueryPool, double> seconds_;
  std::vector<Submitted> submissions_;
};

}  // namespace anygemm::test
