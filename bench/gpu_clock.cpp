#include "bench/gpu_clock.h"

#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/shared_library.h"

namespace anygemm::bench {
namespace {

constexpr int kNvmlSuccess = 0;
constexpr int kNvmlClockSm = 1;

std::string nvml_uuid(const DeviceIdentity& device) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "GPU";
  for (size_t i = 0; i < device.uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += kDigits[device.uuid.at(i) / 16];
    text += kDigits[device.uuid.at(i) % 16];
  }
  return text;
}

}  // namespace

GpuClock::GpuClock(const DeviceIdentity& device) {
  try {
    const SharedLibrary nvml({"libnvidia-ml.so.1", "nvml.dll"});
    const auto find_device = nvml.function<int(const char*, void**)>("nvmlDeviceGetHandleByUUID");
    if (nvml.function<int()>("nvmlInit_v2")() == kNvmlSuccess &&
        find_device(nvml_uuid(device).c_str(), &device_) == kNvmlSuccess) {
      read_clock_ = nvml.function<int(void*, int, unsigned*)>("nvmlDeviceGetClockInfo");
    }
  } catch (const std::runtime_error&) {
    read_clock_ = nullptr;
  }
}

std::optional<uint32_t> GpuClock::megahertz() const {
  unsigned value = 0;
  if (read_clock_ == nullptr || read_clock_(device_, kNvmlClockSm, &value) != kNvmlSuccess)
    return std::nullopt;
  return value;
}

}  // namespace anygemm::bench
