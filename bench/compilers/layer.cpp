// A Vulkan layer that prints what the driver's compiler made of each compute pipeline, as one line of JSON on
// standard output. Being a layer, it measures anygemm and its peers alike.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/json_string.h"
#include "host/tools/layer/vulkan_layer.h"

namespace anygemm::layer {
namespace {

using host::json_string;

template <typename Item, typename List, typename Subject>
std::vector<Item> listed(List list, VkDevice device, const Subject& subject, VkStructureType type) {
  uint32_t count = 0;
  list(device, &subject, &count, nullptr);
  std::vector<Item> items(count, {.sType = type});
  list(device, &subject, &count, items.data());
  return items;
}

std::string value_of(const VkPipelineExecutableStatisticKHR& statistic) {
  switch (statistic.format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
      return std::to_string(statistic.value.b32);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR:
      return std::to_string(statistic.value.f64);
    default:
      return std::to_string(statistic.value.i64);
  }
}

// It makes compiling much slower.
bool wants_assembly() { return std::getenv("ANYGEMM_STATISTICS_ASSEMBLY") != nullptr; }

// Drivers list their representations from the first stage of compiling to the last.
std::string assembly_of(VkDevice device, const VkPipelineExecutableInfoKHR& executable) {
  if (!wants_assembly()) return {};
  const auto list = DEVICE_CALL(device, vkGetPipelineExecutableInternalRepresentationsKHR);
  auto forms = listed<VkPipelineExecutableInternalRepresentationKHR>(
      list, device, executable, VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR);
  if (forms.empty()) return {};
  std::string text(forms.back().dataSize, '\0');
  forms.back().pData = text.data();
  auto count = static_cast<uint32_t>(forms.size());
  list(device, &executable, &count, forms.data());
  return text.substr(0, text.find('\0'));
}

void describe(VkDevice device, VkPipeline pipeline) {
  const VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  const auto executables = listed<VkPipelineExecutablePropertiesKHR>(
      DEVICE_CALL(device, vkGetPipelineExecutablePropertiesKHR), device, whole,
      VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR);
  if (executables.empty()) return;
  const VkPipelineExecutableInfoKHR executable{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                               .pipeline = pipeline};
  std::string statistics;
  for (const auto& statistic : listed<VkPipelineExecutableStatisticKHR>(
           DEVICE_CALL(device, vkGetPipelineExecutableStatisticsKHR), device, executable,
           VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR)) {
    statistics += (statistics.empty() ? "" : ",") + json_string(static_cast<const char*>(statistic.name)) +
                  ":" + value_of(statistic);
  }
  const std::string line = "{\"subgroup_size\":" + std::to_string(executables[0].subgroupSize) +
                           ",\"statistics\":{" + statistics +
                           "},\"assembly\":" + json_string(assembly_of(device, executable)) + "}\n";
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

VKAPI_ATTR VkResult VKAPI_CALL create_pipelines(VkDevice device, VkPipelineCache /*cache*/, uint32_t count,
                                                const VkComputePipelineCreateInfo* infos,
                                                const VkAllocationCallbacks* allocator,
                                                VkPipeline* pipelines) {
  VkPipelineCreateFlags capture = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  if (wants_assembly()) capture |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
  std::vector capturing(infos, infos + count);
  for (VkComputePipelineCreateInfo& info : capturing) {
    info.flags |= capture;
    auto* wide = find_in_chain<VkPipelineCreateFlags2CreateInfo>(
        info.pNext, VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO);
    if (wide != nullptr) wide->flags |= capture;
  }
  const VkResult result = DEVICE_CALL(device, vkCreateComputePipelines)(
      device, VK_NULL_HANDLE, count, capturing.data(), allocator, pipelines);
  for (uint32_t i = 0; result == VK_SUCCESS && i < count; ++i) describe(device, pipelines[i]);
  return result;
}

VKAPI_ATTR VkResult VKAPI_CALL create_device_with_statistics(VkPhysicalDevice physical_device,
                                                             const VkDeviceCreateInfo* given,
                                                             const VkAllocationCallbacks* allocator,
                                                             VkDevice* device) {
  VkDeviceCreateInfo info = *given;
  std::vector extensions(info.ppEnabledExtensionNames,
                         info.ppEnabledExtensionNames + info.enabledExtensionCount);
  extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pNext = const_cast<void*>(info.pNext),
      .pipelineExecutableInfo = VK_TRUE};
  if (auto* present = find_in_chain<decltype(feature)>(info.pNext, feature.sType)) {
    present->pipelineExecutableInfo = VK_TRUE;
  } else {
    info.pNext = &feature;
  }
  return create_device(physical_device, &info, allocator, device);
}

}  // namespace

PFN_vkVoidFunction instance_hook(std::string_view name) {
  return name == "vkCreateDevice" ? erased(create_device_with_statistics) : nullptr;
}

PFN_vkVoidFunction device_hook(std::string_view name) {
  return name == "vkCreateComputePipelines" ? erased(create_pipelines) : nullptr;
}

}  // namespace anygemm::layer
