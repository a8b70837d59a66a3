#include "host/tools/layer/vulkan_layer.h"

#include <map>
#include <mutex>

namespace anygemm::layer {
namespace {

// Takes this layer's link off the loader's list, and returns it.
template <typename LoaderInfo>
auto* take_link(const void* chain, VkStructureType type) {
  auto* info = find_in_chain<LoaderInfo>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_in_chain<LoaderInfo>(info->pNext, type);
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo* info,
                                               const VkAllocationCallbacks* allocator, VkInstance* instance) {
  const PFN_vkGetInstanceProcAddr get =
      take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result = NEXT_CALL(get, nullptr, vkCreateInstance)(info, allocator, instance);
  if (result != VK_SUCCESS) return result;
  next_of(*instance) = {.instance = *instance,
                        .get_instance_proc_addr = get,
                        .get_properties = NEXT_CALL(get, *instance, vkGetPhysicalDeviceProperties),
                        .get_properties2 = NEXT_CALL(get, *instance, vkGetPhysicalDeviceProperties2),
                        .get_features2 = NEXT_CALL(get, *instance, vkGetPhysicalDeviceFeatures2),
                        .list_extensions = NEXT_CALL(get, *instance, vkEnumerateDeviceExtensionProperties)};
  return result;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name) {
  if (const PFN_vkVoidFunction hook = device_hook(name)) return hook;
  if (std::string_view(name) == "vkGetDeviceProcAddr") return erased(get_device_proc_addr);
  return next_of(device).get_device_proc_addr(device, name);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (const PFN_vkVoidFunction hook = instance_hook(name)) return hook;
  if (wanted == "vkGetInstanceProcAddr") return erased(get_instance_proc_addr);
  if (wanted == "vkCreateInstance") return erased(create_instance);
  if (wanted == "vkCreateDevice") return erased(create_device);
  return instance != VK_NULL_HANDLE ? next_of(instance).get_instance_proc_addr(instance, name) : nullptr;
}

}  // namespace

// A handle begins with a pointer to the loader's table, which a physical device shares with its instance.
Next& next_of(void* handle) {
  static std::mutex mutex;
  static std::map<void*, Next> by_table;
  const std::scoped_lock lock(mutex);
  return by_table[*static_cast<void**>(handle)];
}

VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical_device, const VkDeviceCreateInfo* info,
                                             const VkAllocationCallbacks* allocator, VkDevice* device) {
  const auto* link =
      take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  const Next next{.get_device_proc_addr = link->pfnNextGetDeviceProcAddr};
  const VkResult result = NEXT_CALL(link->pfnNextGetInstanceProcAddr, next_of(physical_device).instance,
                                    vkCreateDevice)(physical_device, info, allocator, device);
  if (result == VK_SUCCESS) next_of(*device) = next;
  return result;
}

}  // namespace anygemm::layer

extern "C" __attribute__((visibility("default"))) VKAPI_ATTR VkResult VKAPI_CALL
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* pVersionStruct) {
  pVersionStruct->loaderLayerInterfaceVersion = 2;
  pVersionStruct->pfnGetInstanceProcAddr = anygemm::layer::get_instance_proc_addr;
  pVersionStruct->pfnGetDeviceProcAddr = anygemm::layer::get_device_proc_addr;
  pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
