#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "host/managed/device.h"
#include "host/tools/soak/records.h"
#include "host/tools/telemetry/d3dkmt.h"
#include "host/tools/telemetry/nvml.h"
#include "host/tools/telemetry/sysfs.h"

// Reads a device's sensors from whichever source it has.
namespace anygemm::host::soak {

// All that can be read about a device and about this process's memory. One thread at a time.
class Sensors {
 public:
  Sensors(const Device& device, const std::filesystem::path& hwmon_root);

  [[nodiscard]] SensorSource source() const;
  [[nodiscard]] SoakDevice describe() const;
  Sample read(double seconds);  // Without the rate.

 private:
  [[nodiscard]] uint64_t device_bytes() const;

  const Device& device_;
  Nvml nvml_;
  D3dkmt d3dkmt_;
  SysfsSensors sysfs_;
  PFN_vkGetPhysicalDeviceMemoryProperties2 query_memory_ =
      nullptr;  // Null unless it tells this process's use.
};

}  // namespace anygemm::host::soak
