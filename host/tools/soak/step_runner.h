#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "host/managed/device.h"
#include "host/tools/harness/comparer.h"
#include "host/tools/soak/monitor.h"
#include "host/tools/soak/records.h"
#include "host/tools/soak/supplies.h"
#include "host/tools/soak/trial.h"

namespace anygemm::host::stress {

// What all the steps of a run share.
struct Rig {
  Device& device;
  const Comparer& comparer;
  Monitor& monitor;
  const SoakClock& clock;
  const std::atomic<bool>& interrupted;
  TrialOptions trial;
};

struct StepTimes {
  double due_at = 0;
  // Up to here a step that is due goes on while the host checks it or prepares the next, so that the device
  // does not idle.
  double latest_at = 0;
  std::function<bool()> next_is_ready;
  size_t least_rounds = 1;  // Each times the products once.
};

// Runs at least a few products, whatever the time. `take_supplies` may throw. Whatever the device does wrong
// is in the result.
StepResult run_step(const Rig& rig, const Step& step,
                    const std::function<std::vector<ReadyShape>()>& take_supplies, const StepTimes& times);

}  // namespace anygemm::host::stress
