// The part of a Vulkan layer that talks to the loader. A layer compiles vulkan_layer.cpp into its own module,
// and defines the two hook functions.
#pragma once

#include <vulkan/vk_layer.h>

#include <string_view>

namespace anygemm::layer {

// The layer's replacement for a Vulkan function, or null to leave that function alone.
PFN_vkVoidFunction instance_hook(std::string_view name);
PFN_vkVoidFunction device_hook(std::string_view name);

// What lies below this layer, for an instance or a device.
struct Next {
  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  PFN_vkGetDeviceProcAddr get_device_proc_addr = nullptr;
  // Asked for at once: later, the loader answers with the top of the chain.
  PFN_vkGetPhysicalDeviceProperties get_properties = nullptr;
  PFN_vkGetPhysicalDeviceProperties2 get_properties2 = nullptr;
  PFN_vkGetPhysicalDeviceFeatures2 get_features2 = nullptr;
  PFN_vkEnumerateDeviceExtensionProperties list_extensions = nullptr;
};

Next& next_of(void* handle);

#define NEXT_CALL(getter, handle, name) reinterpret_cast<PFN_##name>((getter)(handle, #name))
#define DEVICE_CALL(device, name) NEXT_CALL(next_of(device).get_device_proc_addr, device, name)

// A layer that replaces vkCreateDevice must end by calling this.
VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical_device, const VkDeviceCreateInfo* info,
                                             const VkAllocationCallbacks* allocator, VkDevice* device);

template <typename Function>
PFN_vkVoidFunction erased(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

// The result is not const, because the loader expects layers to write to the pNext chains that they get.
template <typename Structure>
Structure* find_in_chain(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Structure*>(const_cast<VkBaseInStructure*>(link));
}

}  // namespace anygemm::layer
