// Lists the machine's Vulkan devices without opening them, and picks one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/facts.h"
#include "host/managed/options.h"

namespace anygemm::host {

struct DeviceListing {
  uint32_t index = 0;
  DeviceFacts facts;     // With everything enabled that the kernels can use.
  std::string unusable;  // Why it cannot be used, as in "has no compute queue"; or empty.
  std::string driver_name;
  uint32_t api_version = 0;
  uint64_t memory_bytes = 0;  // What its operands can take: see Heaps.
};

// In the loader's order. Throws Failure::no_device where there is no loader or no driver.
std::vector<DeviceListing> list_devices(const InstanceOptions& options = {});

// Like choose_device, but skips unusable devices. If `selector` names one, the Error says what it lacks.
size_t choose_listed_device(const std::vector<DeviceListing>& listings, std::string_view selector);

}  // namespace anygemm::host
