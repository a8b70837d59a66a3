#pragma once

#include <functional>
#include <span>
#include <vector>

#include "host/tools/conform/check.h"
#include "host/tools/conform/results.h"

// Runs checks in worker processes, so that a driver that crashes or hangs costs one of them. See process.h
// for what that asks of the caller.
namespace anygemm::host::conform {

inline constexpr const char* kInterrupted = "the run was interrupted";

struct Oversight {
  double timeout_seconds = 60;  // How long a worker may go without progress.
  std::function<bool()> should_stop;
  // Called with each result, and with null every little while.
  std::function<void(const DeviceReport&, const CaseResult*)> show_progress;
};

// list_devices(), in a worker. Throws Error.
std::vector<DeviceListing> list_devices_apart(const Oversight& oversight);

// time_case(), in a new worker. Whatever goes wrong there is the outcome.
SpeedResult time_apart(const SpeedTask& task, const Oversight& oversight);

// Fills in the cases, the fault and the seconds of a report whose set-up and workers are given. The first
// check runs alone, and if it gives no result the rest are not run.
void run_checks(std::span<const Check* const> checks, const Oversight& oversight, DeviceReport& report);

}  // namespace anygemm::host::conform
