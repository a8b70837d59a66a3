#include "tests/ggml/spy.h"

#include <anygemm.h>
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "host/spirv/rewrites.h"

namespace anygemm::test {
namespace {

// The loader's own entry points, which serve every device.
template <typename Function>
Function from_loader(const char* name) {
  static void* const kLoader = dlopen("libvulkan.so.1", RTLD_NOW);
  return reinterpret_cast<Function>(dlsym(kLoader, name));
}
#define REAL(name) from_loader<PFN_##name>(#name)

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  ++spy().dispatches;
  spy().most_workgroups = std::max(spy().most_workgroups, x);
  if (!std::exchange(spy().drops_next_dispatch, false)) REAL(vkCmdDispatch)(commands, x, y, z);
}

template <typename... Rest>
void barrier(VkCommandBuffer commands, VkPipelineStageFlags after, Rest... rest) {
  if (after == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) ++spy().barriers;
  REAL(vkCmdPipelineBarrier)(commands, after, rest...);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  ++spy().submissions;
  return spy().loses_device ? VK_ERROR_DEVICE_LOST : REAL(vkQueueSubmit)(queue, count, infos, fence);
}

// lavapipe takes a quarter of a minute to compile each of the library's quantized kernels unrolled.
VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  const size_t words = info->codeSize / sizeof(uint32_t);
  std::vector<uint32_t> spirv(info->pCode, info->pCode + words);
  spirv::keep_loops_rolled(spirv);
  VkShaderModuleCreateInfo rolled = *info;
  rolled.pCode = spirv.data();
  return REAL(vkCreateShaderModule)(device, &rolled, allocator, module);
}

template <typename Function>
PFN_vkVoidFunction as(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
  const std::string_view call = name;
  if (call == "vkCmdDispatch") return as<PFN_vkCmdDispatch>(&dispatch);
  if (call == "vkCmdPipelineBarrier") return as<PFN_vkCmdPipelineBarrier>(&barrier);
  if (call == "vkCreateShaderModule") return as<PFN_vkCreateShaderModule>(&create_module);
  if (call == "vkQueueSubmit") return as<PFN_vkQueueSubmit>(&submit);
  return REAL(vkGetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction find_for_instance(VkInstance instance, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr") return as<PFN_vkGetDeviceProcAddr>(&find_for_device);
  return REAL(vkGetInstanceProcAddr)(instance, name);
}

}  // namespace

Spy& spy() {
  static Spy instance;
  return instance;
}

}  // namespace anygemm::test

using anygemm::test::spy;

anygemm_status anygemm_open_device(const anygemm_device_options* options, anygemm_device** device,
                                   anygemm_error* error) {
  anygemm_device_options watched = *options;
  watched.get_instance_proc_addr = &anygemm::test::find_for_instance;
  watched.skip_self_tests = 1;  // They would be counted, and are tested elsewhere.
  // Unless a test lowers it, the speed of the machine then has no bearing on how work is cut.
  watched.submission_seconds = watched.timeout_seconds = 1000;
  const auto real = reinterpret_cast<decltype(&anygemm_open_device)>(dlsym(RTLD_NEXT, "anygemm_open_device"));
  return real(&watched, device, error);
}

extern "C" __attribute__((visibility("default"))) const char* ggml_version() {
  if (spy().ggml_version != nullptr) return spy().ggml_version;
  return reinterpret_cast<decltype(&ggml_version)>(dlsym(RTLD_NEXT, "ggml_version"))();
}
