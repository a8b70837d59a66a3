// Reads one GPU's sensors through NVIDIA's management library, and changes nothing. Without the library, or
// for a device that the library does not know, every answer is empty.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/telemetry/reading.h"

namespace anygemm::host {

using DeviceUuid = std::array<uint8_t, 16>;

// In the usual five groups of hexadecimal digits.
std::string uuid_text(const DeviceUuid& uuid);

class Nvml {
 public:
  explicit Nvml(const DeviceUuid& uuid,
                const std::vector<std::string>& libraries = {"libnvidia-ml.so.1", "nvml.dll"});

  [[nodiscard]] bool found() const { return device_ != nullptr; }
  [[nodiscard]] std::optional<uint32_t> megahertz() const;  // The shader clock.
  [[nodiscard]] Reading read() const;

 private:
  void* device_ = nullptr;
  // Each is null if the library lacks it.
  int (*clock_)(void* device, int clock, unsigned* megahertz) = nullptr;
  int (*power_)(void* device, unsigned* milliwatts) = nullptr;
  int (*temperature_)(void* device, int sensor, unsigned* celsius) = nullptr;
  int (*throttling_)(void* device, unsigned long long* reasons) = nullptr;
  int (*ecc_errors_)(void* device, int kind, int counter, unsigned long long* count) = nullptr;
};

}  // namespace anygemm::host
