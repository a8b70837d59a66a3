#pragma once

#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include <vulkan/vulkan_core.h>

#include <cstdint>

// Vulkan's header without prototypes, since every call goes through the caller's loader.
namespace anygemm::host {

// A physical device and the means to ask about it.
struct PhysicalDevice {
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  uint32_t instance_api_version = 0;  // VkApplicationInfo::apiVersion, which caps the device's own.
};

}  // namespace anygemm::host
