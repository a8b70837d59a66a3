// Reads one AMD or Intel GPU's sensors from Linux's hwmon files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "host/tools/telemetry/reading.h"

namespace anygemm::host {

inline constexpr const char* kSystemHwmonRoot = "/sys/class/hwmon";

struct PciIdentity {
  std::string address;  // As in "0000:03:00.0"; empty where the driver does not tell.
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
};

class Hwmon {
 public:
  // Without an address, the device must be the only one of its model.
  Hwmon(const std::filesystem::path& root, const PciIdentity& device);

  [[nodiscard]] bool found() const { return !folder_.empty(); }
  // Intel's drivers count energy, which `seconds`, on any steady clock, turns into power.
  Reading read(double seconds);

 private:
  std::optional<double> watts(double seconds);

  std::filesystem::path folder_;
  std::filesystem::path card_;  // Its folder in the DRM class.
  std::optional<double> last_joules_;
  double last_seconds_ = 0;
};

}  // namespace anygemm::host
