#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

#include "host/runtime/options.h"
#include "host/stress/hwmon.h"
#include "host/stress/journal.h"
#include "host/stress/monitor.h"
#include "host/stress/records.h"

namespace anygemm::host::stress {

struct SoakOptions {
  SoakSettings settings;
  DeviceOptions device;  // The settings replace its limits.
  std::filesystem::path hwmon_root = kSystemHwmonRoot;
  std::function<void(const Progress&)> show;  // Optional. It is called from another thread.
};

// Adds one run to a journal that is empty or finished. After an interruption, and with the same settings,
// that is the rest of the last run. It ends early at the first fault, or once `interrupted` is set, and the
// journal then says why. Throws if the device cannot be opened, or if the disk fails.
void soak(Journal& journal, const SoakOptions& options, const std::atomic<bool>& interrupted);

}  // namespace anygemm::host::stress
