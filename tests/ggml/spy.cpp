#include "tests/ggml/spy.h"

#include <anygemm.h>
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <atomic>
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

// The first device pretends to have a transfer queue.
VkQueue lent_queue = VK_NULL_HANDLE;
VkQueue transfer_queue() { return reinterpret_cast<VkQueue>(&lent_queue); }

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  if (queue == transfer_queue()) {
    ++spy().transfer_submissions;
    queue = lent_queue;
  } else {
    ++spy().submissions;
  }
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

template <typename... Arguments>
VkResult create_pipelines(Arguments... arguments) {
  ++std::atomic_ref(spy().pipelines);
  return REAL(vkCreateComputePipelines)(arguments...);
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
  if (call == "vkCreateComputePipelines") return as<PFN_vkCreateComputePipelines>(&create_pipelines);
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

#define NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

anygemm_status anygemm_open_device(const anygemm_device_options* options, anygemm_device** device,
                                   anygemm_error* error) {
  anygemm_device_options watched = *options;
  watched.get_instance_proc_addr = &anygemm::test::find_for_instance;
  watched.skip_self_tests = 1;  // They would be counted, and are tested elsewhere.
  // Unless a test lowers it, the speed of the machine then has no bearing on how work is cut.
  watched.submission_seconds = watched.timeout_seconds = 1000;
  return NEXT(anygemm_open_device)(&watched, device, error);
}

anygemm_status anygemm_device_vulkan(const anygemm_device* device, anygemm_vulkan* vulkan,
                                     anygemm_error* error) {
  const anygemm_status status = NEXT(anygemm_device_vulkan)(device, vulkan, error);
  anygemm_device_info info = anygemm_device_info_init();
  if (status == ANYGEMM_OK && anygemm_describe_device(device, &info, nullptr) == ANYGEMM_OK &&
      std::string_view(static_cast<const char*>(info.name)).starts_with("llvmpipe")) {
    anygemm::test::lent_queue = vulkan->queue;
    vulkan->transfer_queue = anygemm::test::transfer_queue();
    vulkan->transfer_queue_family = vulkan->queue_family;
  }
  return status;
}

anygemm_status anygemm_create_device_attention_plan(anygemm_device* device,
                                                    const anygemm_attention* attention,
                                                    const anygemm_plan_options* options, anygemm_plan** plan,
                                                    anygemm_error* error) {
  ++std::atomic_ref(spy().attention_plans);
  return NEXT(anygemm_create_device_attention_plan)(device, attention, options, plan, error);
}

anygemm_status anygemm_add_grouped_slice(anygemm_recording* recording, const anygemm_plan* plan,
                                         uint64_t slice, const anygemm_operands* operands,
                                         uint32_t group_count, const char* label, anygemm_error* error) {
  const auto fences = [] { return spy().barriers + spy().submissions; };
  const uint64_t before = fences();
  const anygemm_status status =
      NEXT(anygemm_add_grouped_slice)(recording, plan, slice, operands, group_count, label, error);
  if (operands->workspace.bytes != 0)
    spy().workspace_uses.push_back({operands->workspace.address, operands->d.address, before, fences()});
  return status;
}

anygemm_status anygemm_submit_paced(anygemm_device* device, const char* kind, anygemm_paced_recorder record,
                                    void* user, double nominal_seconds, anygemm_error* error) {
  anygemm::test::Clock& clock = spy().clock;
  if (clock.slowness != 0 && nominal_seconds != 0) {
    clock.learnt[kind] = clock.slowness;
    clock.longest_seconds = std::max(clock.longest_seconds, clock.slowness * nominal_seconds);
    clock.total_seconds += clock.slowness * nominal_seconds;
  }
  return NEXT(anygemm_submit_paced)(device, kind, record, user, nominal_seconds, error);
}

anygemm_status anygemm_measured_slowness(const anygemm_device* device, const char* kind, double* slowness,
                                         anygemm_error* error) {
  const auto found = spy().clock.learnt.find(kind);
  if (found == spy().clock.learnt.end())
    return NEXT(anygemm_measured_slowness)(device, kind, slowness, error);
  *slowness = found->second;
  return ANYGEMM_OK;
}

extern "C" __attribute__((visibility("default"))) const char* ggml_version() {
  if (spy().ggml_version != nullptr) return spy().ggml_version;
  return NEXT(ggml_version)();
}
