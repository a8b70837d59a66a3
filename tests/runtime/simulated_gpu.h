// Gives a software driver the clock and the watchdog of a GPU. Whatever the real clock says, a submission
// takes a fixed time for each step of each tile. It suits plans that have only a main kernel.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "host/plan/plan.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {

class SimulatedGpu {
 public:
  explicit SimulatedGpu(Shim& shim);

  // From now on, the GEMM that `whole` computes takes so long.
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

  double tick_seconds_;
  double step_seconds_ = 0;
  double watchdog_seconds_ = std::numeric_limits<double>::infinity();
  bool is_lost_ = false;
  Submitted recording_;
  std::map<VkQueryPool, double> seconds_;
  std::vector<Submitted> submissions_;
};

}  // namespace anygemm::test
