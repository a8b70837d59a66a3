// Reads one AMD or Intel GPU's sensors from Linux's sysfs. docs/soak.md lists the files.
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
  bool is_integrated = false;
};

// Each quantity keeps the file that it began with, so a failed read never passes another sensor off for it.
class SysfsSensors {
 public:
  // The classes drm, powercap and thermal lie beside `hwmon_root`. Without an address, the device must be the
  // only one of its model.
  SysfsSensors(const std::filesystem::path& hwmon_root, const PciIdentity& device);

  [[nodiscard]] const SensorSource& source() const { return source_; }
  // Intel counts energy, which `seconds`, on any steady clock, turns into power.
  Reading read(double seconds);

 private:
  void find_own_sensors(bool is_integrated);
  void find_package_power(const std::filesystem::path& powercap);
  void find_package_temperature(const std::filesystem::path& hwmon_root);
  std::optional<double> watts(double seconds);
  [[nodiscard]] std::optional<std::string> throttling() const;

  SensorSource source_;
  // Each is empty if there is none.
  std::filesystem::path device_;
  std::filesystem::path hwmon_;
  std::filesystem::path energy_;
  std::filesystem::path temperature_;
  std::filesystem::path hotspot_;
  std::filesystem::path memory_temperature_;
  std::filesystem::path clock_;
  std::filesystem::path throttle_status_;

  bool has_power_ = false;
  double clock_units_ = 1;  // In a megahertz.
  std::optional<double> wrapping_joules_;
  std::optional<double> last_joules_;
  double last_seconds_ = 0;
};

}  // namespace anygemm::host
