#include "host/embedded/adapter.h"

#include <algorithm>

#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {

Adapter::Adapter(const PhysicalDevice& device) : device_(device) {
  if (device.get_instance_proc_addr == nullptr) {
    throw Error(Failure::invalid_argument, "get_instance_proc_addr is null");
  }
  if (device.instance == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "instance is null");
  if (device.handle == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "physical_device is null");

  const auto instance = entry_points(device);
  ANYGEMM_FIND(instance, vkGetPhysicalDeviceProperties)(device.handle, &properties_);
  // Vulkan reads an apiVersion of zero as 1.0.
  api_version_ = std::min(properties_.apiVersion, std::max(device.instance_api_version, VK_API_VERSION_1_0));

  const auto list = ANYGEMM_FIND(instance, vkEnumerateDeviceExtensionProperties);
  const auto extensions = enumerate<VkExtensionProperties>(
      "vkEnumerateDeviceExtensionProperties", [&](uint32_t* count, VkExtensionProperties* items) {
        return list(device.handle, nullptr, count, items);
      });
  for (const VkExtensionProperties& extension : extensions) {
    extensions_.emplace(static_cast<const char*>(extension.extensionName));
  }
}

void Adapter::query_into(void* structure) const {
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = structure};
  ANYGEMM_FIND(entry_points(device_), vkGetPhysicalDeviceProperties2)(device_.handle, &all);
}

}  // namespace anygemm::host
