#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <string>

#include "host/managed/options.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/monitor.h"
#include "host/tools/soak/records.h"
#include "host/tools/telemetry/sysfs.h"

// Conducts one run of the soak test on one device: calibrates, then takes the schedule step by step.
// docs/soak.md describes the test.
namespace anygemm::host::soak {

struct SoakOptions {
  SoakSettings settings;
  DeviceOptions device;  // The settings replace its limits.
  std::filesystem::path hwmon_root = kSystemHwmonRoot;
  std::function<void(const Progress&)> show;  // Optional. It is called from another thread.
  std::function<void()> on_begin;  // Optional. The run is in the journal, and the device has had no work yet.
  std::string release;             // Of anygemm, for the journal.
};

// Adds one run to a journal that is empty or finished. That may be the rest of the last one: see
// continues_schedule. It ends early at the first fault, or once `interrupted` is set, and the journal then
// says why. Throws if the device cannot be opened, or if the disk fails.
void soak_device(Journal& journal, const SoakOptions& options, const std::atomic<bool>& interrupted);

}  // namespace anygemm::host::soak
