#include "host/device/choice.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "host/core/error.h"
#include "host/core/text.h"

namespace anygemm::host {
namespace {

std::ptrdiff_t rank(DeviceKind kind) {
  using enum DeviceKind;
  constexpr std::array kBestFirst{discrete, integrated, virtual_gpu, other, software};
  return std::ranges::find(kBestFirst, kind) - kBestFirst.begin();
}

// Model numbers have three digits or more.
bool is_index(std::string_view selector) {
  return !selector.empty() && selector.size() <= 2 &&
         std::ranges::all_of(selector, [](char c) { return c >= '0' && c <= '9'; });
}

[[noreturn]] void reject(const std::string& cause, std::span<const DeviceFacts> devices) {
  std::string message = cause + "; the devices are";
  for (size_t i = 0; i < devices.size(); ++i) {
    message += (i == 0 ? " " : ", ") + std::to_string(i) + ": " + devices[i].name;
  }
  throw Error(Failure::invalid_argument, message);
}

}  // namespace

size_t choose_device(std::span<const DeviceFacts> devices, std::string_view selector) {
  if (devices.empty()) {
    throw Error(Failure::no_device,
                "no usable Vulkan device was found; install the GPU's driver, or lavapipe to run on the CPU");
  }
  if (is_index(selector)) {
    const size_t index = std::stoul(std::string(selector));
    if (index >= devices.size()) reject("there is no device " + std::string(selector), devices);
    return index;
  }
  const std::string wanted = ascii_lower_case(std::string(selector));
  std::optional<size_t> best;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (ascii_lower_case(devices[i].name).find(wanted) == std::string::npos) continue;
    if (!best || rank(devices[i].kind) < rank(devices[*best].kind)) best = i;
  }
  if (!best) reject("no device's name contains \"" + std::string(selector) + "\"", devices);
  return *best;
}

}  // namespace anygemm::host
