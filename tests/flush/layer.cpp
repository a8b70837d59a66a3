// A Vulkan layer that makes a device flush f16 subnormals, as ANYGEMM_FLUSH_F16 says: `always` or
// `by-default`. It ends the process on anything that it cannot vouch for, because the library would answer an
// error by choosing another kernel, and the test would pass.

#include <vulkan/vk_layer.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/flush/rewrite.h"

namespace anygemm::test::flush {
namespace {

[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "VK_LAYER_ANYGEMM_flush: %s\n", why);
  std::abort();
}

Mode mode() {
  const char* setting = std::getenv("ANYGEMM_FLUSH_F16");
  const std::string_view name = setting != nullptr ? setting : "";
  if (name != "always" && name != "by-default") fail("ANYGEMM_FLUSH_F16 must be always or by-default");
  return name == "always" ? Mode::always : Mode::by_default;
}

// What lies below this layer, for an instance or a device.
struct Next {
  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  PFN_vkGetDeviceProcAddr get_device_proc_addr = nullptr;
  // Asked for at once: later, the loader answers with the top of the chain.
  PFN_vkGetPhysicalDeviceProperties get_properties = nullptr;
  PFN_vkGetPhysicalDeviceProperties2 get_properties2 = nullptr;
};

// A handle begins with a pointer to the loader's table, which a physical device shares with its instance.
Next& next_of(void* handle) {
  static std::mutex mutex;
  static std::map<void*, Next> by_table;
  const std::scoped_lock lock(mutex);
  return by_table[*static_cast<void**>(handle)];
}

#define NEXT_CALL(getter, handle, name) reinterpret_cast<PFN_##name>((getter)(handle, #name))

// Takes this layer's link off the loader's list, and returns it.
template <typename LoaderInfo>
auto* take_link(const void* chain, VkStructureType type) {
  auto* info = static_cast<LoaderInfo*>(const_cast<void*>(chain));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) {
    info = const_cast<LoaderInfo*>(static_cast<const LoaderInfo*>(info->pNext));
  }
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

// Pipeline caches and self-test verdicts are filed under the UUID, and tuning tables under the name.
void give_own_identity(VkPhysicalDeviceProperties& properties) {
  const bool always = mode() == Mode::always;
  properties.pipelineCacheUUID[0] ^= always ? 1U : 2U;
  char* name = static_cast<char*>(properties.deviceName);
  std::snprintf(name, sizeof properties.deviceName, "%s flushing f16 %s", std::string(name).c_str(),
                always ? "always" : "by default");
}

VKAPI_ATTR void VKAPI_CALL get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  next_of(device).get_properties(device, properties);
  give_own_identity(*properties);
}

VKAPI_ATTR void VKAPI_CALL get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  next_of(device).get_properties2(device, properties);
  give_own_identity(properties->properties);
  const VkBool32 can_preserve = mode() == Mode::by_default ? VK_TRUE : VK_FALSE;
  for (auto* link = static_cast<VkBaseOutStructure*>(properties->pNext); link != nullptr;
       link = link->pNext) {
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
      reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(link)->shaderDenormPreserveFloat16 = can_preserve;
    } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES) {
      reinterpret_cast<VkPhysicalDeviceFloatControlsProperties*>(link)->shaderDenormPreserveFloat16 =
          can_preserve;
    } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES) {
      // Otherwise the quirks table would take it for the lavapipe that keeps subnormals.
      auto& info = reinterpret_cast<VkPhysicalDeviceDriverProperties*>(link)->driverInfo;
      char* text = static_cast<char*>(info);
      std::snprintf(text, sizeof info, "Flushing %s", std::string(text).c_str());
    }
  }
}

VKAPI_ATTR VkResult VKAPI_CALL create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                                             const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  std::vector<uint32_t> words;
  try {
    words = with_f16_subnormals_flushed({given->pCode, given->codeSize / sizeof(uint32_t)}, mode());
  } catch (const std::exception& error) {
    fail(error.what());
  }
  VkShaderModuleCreateInfo info = *given;
  info.pCode = words.data();
  info.codeSize = words.size() * sizeof(uint32_t);
  return NEXT_CALL(next_of(device).get_device_proc_addr, device, vkCreateShaderModule)(device, &info,
                                                                                       allocator, module);
}

VKAPI_ATTR VkResult VKAPI_CALL create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                                const VkComputePipelineCreateInfo* infos,
                                                const VkAllocationCallbacks* allocator,
                                                VkPipeline* pipelines) {
  for (const VkComputePipelineCreateInfo& info : std::span(infos, count)) {
    if (info.stage.module == VK_NULL_HANDLE) fail("only code that goes to vkCreateShaderModule is rewritten");
  }
  return NEXT_CALL(next_of(device).get_device_proc_addr, device, vkCreateComputePipelines)(
      device, cache, count, infos, allocator, pipelines);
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
                        .get_properties2 = NEXT_CALL(get, *instance, vkGetPhysicalDeviceProperties2)};
  return result;
}

template <typename Function>
PFN_vkVoidFunction erased(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetDeviceProcAddr") return erased(get_device_proc_addr);
  if (wanted == "vkCreateShaderModule") return erased(create_module);
  if (wanted == "vkCreateComputePipelines") return erased(create_pipelines);
  return next_of(device).get_device_proc_addr(device, name);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr") return erased(get_instance_proc_addr);
  if (wanted == "vkCreateInstance") return erased(create_instance);
  if (wanted == "vkCreateDevice") return erased(create_device);
  if (wanted == "vkGetPhysicalDeviceProperties") return erased(get_properties);
  if (wanted == "vkGetPhysicalDeviceProperties2" || wanted == "vkGetPhysicalDeviceProperties2KHR") {
    return erased(get_properties2);
  }
  return instance != VK_NULL_HANDLE ? next_of(instance).get_instance_proc_addr(instance, name) : nullptr;
}

}  // namespace
}  // namespace anygemm::test::flush

extern "C" __attribute__((visibility("default"))) VKAPI_ATTR VkResult VKAPI_CALL
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* pVersionStruct) {
  pVersionStruct->loaderLayerInterfaceVersion = 2;
  pVersionStruct->pfnGetInstanceProcAddr = anygemm::test::flush::get_instance_proc_addr;
  pVersionStruct->pfnGetDeviceProcAddr = anygemm::test::flush::get_device_proc_addr;
  pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
