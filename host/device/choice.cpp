#include "host/device/choice.h"

#include <algorithm>
#include <optional>
#include <string>

#include "host/core/error.h"

namespace anygemm::host {
namespace {

int rank(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::discrete:
      return 0;
    case DeviceKind::integrated:
      return 1;
    case DeviceKind::virtual_gpu:
      return 2;
    case DeviceKind::other:
      return 3;
    case DeviceKind::software:
      break;
  }
  return 4;
}

// Not std::tolower, which follows the locale of the program that embeds the library.
char lower_ascii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool contains_in_either_case(std::string_view name, std::string_view fragment) {
  const auto same = [](char a, char b) { return lower_ascii(a) == lower_ascii(b); };
  return fragment.empty() ||
         std::search(name.begin(), name.end(), fragment.begin(), fragment.end(), same) != name.end();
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
  std::optional<size_t> best;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (!contains_in_either_case(devices[i].name, selector)) continue;
    if (!best || rank(devices[i].kind) < rank(devices[*best].kind)) best = i;
  }
  if (!best) reject("no device's name contains \"" + std::string(selector) + "\"", devices);
  return *best;
}

}  // namespace anygemm::host
