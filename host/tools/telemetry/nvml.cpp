#include "host/tools/telemetry/nvml.h"

#include <stdexcept>
#include <string_view>
#include <utility>

#include "host/core/hash.h"
#include "host/tools/telemetry/shared_library.h"

namespace anygemm::host {
namespace {

constexpr int kSuccess = 0;
constexpr int kShaderClock = 1;
constexpr int kDieSensor = 0;
constexpr int kCorrected = 0;
constexpr int kUncorrected = 1;
constexpr int kSinceDriverLoad = 0;

// The other bits say that the GPU is idle, or runs at a clock that someone chose.
constexpr std::array<std::pair<unsigned long long, std::string_view>, 4> kThrottleReasons{
    {{0x04, "power cap"}, {0x08, "hardware slowdown"}, {0x60, "heat"}, {0x80, "power brake"}}};

template <typename Signature>
void find_if_present(const SharedLibrary& library, const char* name, Signature*& function) {
  try {
    function = library.function<Signature>(name);
  } catch (const std::runtime_error&) {
    function = nullptr;
  }
}

template <typename Value, typename Function, typename... Arguments>
std::optional<Value> ask(Function* function, Arguments... arguments) {
  Value value = 0;
  if (function == nullptr || function(arguments..., &value) != kSuccess) return std::nullopt;
  return value;
}

std::string reasons_text(unsigned long long bits) {
  std::string text;
  for (const auto& [mask, name] : kThrottleReasons) {
    if ((bits & mask) != 0) text.append(text.empty() ? "" : ", ").append(name);
  }
  return text;
}

}  // namespace

std::string uuid_text(const DeviceUuid& uuid) {
  std::string text;
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += hex(uuid.at(i), 2);
  }
  return text;
}

Nvml::Nvml(const DeviceUuid& uuid, const std::vector<std::string>& libraries) {
  try {
    const SharedLibrary library(libraries);
    const auto find_device = library.function<int(const char*, void**)>("nvmlDeviceGetHandleByUUID");
    void* device = nullptr;
    if (library.function<int()>("nvmlInit_v2")() != kSuccess ||
        find_device(("GPU-" + uuid_text(uuid)).c_str(), &device) != kSuccess) {
      return;
    }
    device_ = device;
    find_if_present(library, "nvmlDeviceGetClockInfo", clock_);
    find_if_present(library, "nvmlDeviceGetPowerUsage", power_);
    find_if_present(library, "nvmlDeviceGetTemperature", temperature_);
    find_if_present(library, "nvmlDeviceGetTotalEccErrors", ecc_errors_);
    // Driver 535 renamed it.
    find_if_present(library, "nvmlDeviceGetCurrentClocksEventReasons", throttling_);
    if (throttling_ == nullptr)
      find_if_present(library, "nvmlDeviceGetCurrentClocksThrottleReasons", throttling_);
  } catch (const std::runtime_error&) {
    device_ = nullptr;
  }
}

std::optional<uint32_t> Nvml::megahertz() const { return ask<unsigned>(clock_, device_, kShaderClock); }

Reading Nvml::read() const {
  Reading reading;
  if (const auto milliwatts = ask<unsigned>(power_, device_)) reading.watts = *milliwatts / 1e3;
  reading.celsius = ask<unsigned>(temperature_, device_, kDieSensor);
  reading.megahertz = megahertz();
  if (const auto bits = ask<unsigned long long>(throttling_, device_))
    reading.throttling = reasons_text(*bits);
  reading.corrected_errors = ask<unsigned long long>(ecc_errors_, device_, kCorrected, kSinceDriverLoad);
  reading.uncorrected_errors = ask<unsigned long long>(ecc_errors_, device_, kUncorrected, kSinceDriverLoad);
  return reading;
}

}  // namespace anygemm::host
