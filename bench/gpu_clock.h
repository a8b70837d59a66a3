#pragma once

#include <cstdint>
#include <optional>

#include "bench/contender.h"

namespace anygemm::bench {

// Reads the shader clock through NVML, where there is one.
class GpuClock {
 public:
  explicit GpuClock(const DeviceIdentity& device);
  [[nodiscard]] std::optional<uint32_t> megahertz() const;

 private:
  void* device_ = nullptr;
  int (*read_clock_)(void* device, int clock, unsigned* megahertz) = nullptr;
};

}  // namespace anygemm::bench
