#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "host/managed/device.h"
#include "host/tools/soak/input_cache.h"
#include "host/tools/soak/monitor.h"
#include "host/tools/soak/records.h"
#include "host/tools/soak/trial.h"

// Runs one step of a soak test: a thread for each of its shapes repeats a Trial until the step is due to end.
namespace anygemm::host::soak {

// What all the steps of a run share.
struct SoakContext {
  Device& device;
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
  size_t least_rounds = 1;  // Each round times the GEMMs once.
};

// Runs at least a few GEMMs, whatever the time. `take_inputs` may throw. Whatever the device does wrong
// is in the result.
StepResult run_step(const SoakContext& context, const SoakStep& step,
                    const std::function<std::vector<PreparedWorkload>()>& take_inputs,
                    const StepTimes& times);

}  // namespace anygemm::host::soak
