// What a GPU's sensors say at one moment. A member is empty where the device has no such sensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace anygemm::host {

struct Reading {
  std::optional<double> watts{};
  std::optional<double> celsius{};
  std::optional<double> megahertz{};
  std::optional<std::string> throttling{};     // Why the clock is held down; "" if it is not.
  std::optional<uint64_t> corrected_errors{};  // ECC's counts, since the driver was loaded.
  std::optional<uint64_t> uncorrected_errors{};
  // These two are meant to run far hotter than `celsius`, so no limit applies to them.
  std::optional<double> hotspot_celsius{};
  std::optional<double> memory_celsius{};
  std::optional<double> busy_percent{};
  std::optional<double> power_percent{};  // Of the GPU's limit, where the system gives no watts.
};

// Where readings come from.
struct SensorSource {
  std::string name{};  // "NVML", "hwmon", "sysfs" or "D3DKMT"; empty if there are no sensors.
  // What `watts` and `celsius` measure, if that is not the GPU as a whole.
  std::string power_of{};
  std::string temperature_of{};
  std::vector<std::string> notes{};  // For the user.
};

}  // namespace anygemm::host
