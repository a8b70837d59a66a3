// A Vulkan layer that makes a device flush f16 subnormals, as ANYGEMM_FLUSH_F16 says: `always` or
// `by-default`. It ends the process on anything that it cannot vouch for, because the library would answer an
// error by choosing another kernel, and the test would pass.

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/environment.h"
#include "host/tools/layer/vulkan_layer.h"
#include "tests/flush/rewrite.h"

namespace anygemm::layer {
namespace {

using test::flush::Mode;

[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "VK_LAYER_ANYGEMM_flush: %s\n", why);
  std::abort();
}

Mode mode() {
  const std::string name = host::environment_variable("ANYGEMM_FLUSH_F16");
  if (name != "always" && name != "by-default") fail("ANYGEMM_FLUSH_F16 must be always or by-default");
  return name == "always" ? Mode::always : Mode::by_default;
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
    words =
        test::flush::with_f16_subnormals_flushed({given->pCode, given->codeSize / sizeof(uint32_t)}, mode());
  } catch (const std::exception& error) {
    fail(error.what());
  }
  VkShaderModuleCreateInfo info = *given;
  info.pCode = words.data();
  info.codeSize = words.size() * sizeof(uint32_t);
  return DEVICE_CALL(device, vkCreateShaderModule)(device, &info, allocator, module);
}

VKAPI_ATTR VkResult VKAPI_CALL create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                                const VkComputePipelineCreateInfo* infos,
                                                const VkAllocationCallbacks* allocator,
                                                VkPipeline* pipelines) {
  for (const VkComputePipelineCreateInfo& info : std::span(infos, count)) {
    if (info.stage.module == VK_NULL_HANDLE) fail("only code that goes to vkCreateShaderModule is rewritten");
  }
  return DEVICE_CALL(device, vkCreateComputePipelines)(device, cache, count, infos, allocator, pipelines);
}

}  // namespace

PFN_vkVoidFunction instance_hook(std::string_view name) {
  if (name == "vkGetPhysicalDeviceProperties") return erased(get_properties);
  if (name == "vkGetPhysicalDeviceProperties2" || name == "vkGetPhysicalDeviceProperties2KHR")
    return erased(get_properties2);
  return nullptr;
}

PFN_vkVoidFunction device_hook(std::string_view name) {
  if (name == "vkCreateShaderModule") return erased(create_module);
  return name == "vkCreateComputePipelines" ? erased(create_pipelines) : nullptr;
}

}  // namespace anygemm::layer
