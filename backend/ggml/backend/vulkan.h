// The handles of a managed device, and the Vulkan calls that the plugin makes itself: transfers, barriers
// and replays.
#pragma once

#include <vulkan/vulkan_core.h>
#include <anygemm.hpp>

#include <string>

namespace anygemm::plugin {

// clang-format off
#define ANYGEMM_PLUGIN_CALLS(EACH)                                                                           \
  EACH(vkAllocateMemory) EACH(vkBindBufferMemory) EACH(vkCmdCopyBuffer) EACH(vkCmdFillBuffer)                \
  EACH(vkCmdPipelineBarrier) EACH(vkCmdUpdateBuffer) EACH(vkCreateBuffer) EACH(vkDestroyBuffer)              \
  EACH(vkFreeMemory) EACH(vkGetBufferMemoryRequirements) EACH(vkMapMemory) EACH(vkCreateCommandPool)         \
  EACH(vkDestroyCommandPool) EACH(vkAllocateCommandBuffers) EACH(vkBeginCommandBuffer)                       \
  EACH(vkEndCommandBuffer) EACH(vkCmdExecuteCommands) EACH(vkCreateFence) EACH(vkDestroyFence)               \
  EACH(vkResetFences) EACH(vkWaitForFences) EACH(vkResetCommandPool) EACH(vkQueueSubmit)
// clang-format on

struct Vulkan : anygemm_vulkan {
  explicit Vulkan(const Device& managed) : anygemm_vulkan(managed.vulkan()) {
    const auto find = instance_call<PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr");
#define ANYGEMM_PLUGIN_LOAD(name) name = present<PFN_##name>(find(device, #name), #name);
    ANYGEMM_PLUGIN_CALLS(ANYGEMM_PLUGIN_LOAD)
  }

  template <typename Function>
  [[nodiscard]] Function instance_call(const char* name) const {
    return present<Function>(get_instance_proc_addr(instance, name), name);
  }

  // Makes the compute shaders that follow wait for earlier work of that stage.
  void barrier_after(VkCommandBuffer commands, VkPipelineStageFlags stage, VkAccessFlags writes) const {
    const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = writes,
                                  .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    vkCmdPipelineBarrier(commands, stage, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, nullptr, 0,
                         nullptr);
  }

#define ANYGEMM_PLUGIN_DECLARE(name) PFN_##name name = nullptr;
  ANYGEMM_PLUGIN_CALLS(ANYGEMM_PLUGIN_DECLARE)

 private:
  template <typename Function>
  static Function present(PFN_vkVoidFunction function, const char* name) {
    if (function == nullptr)
      throw Error(ANYGEMM_DRIVER_ERROR, (std::string("the Vulkan driver lacks ") + name).c_str());
    return reinterpret_cast<Function>(function);
  }
};

inline void check(VkResult result, const char* call) {
  if (result >= VK_SUCCESS) return;
  anygemm_status status = result == VK_ERROR_DEVICE_LOST ? ANYGEMM_DEVICE_LOST : ANYGEMM_DRIVER_ERROR;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    status = ANYGEMM_OUT_OF_MEMORY;
  throw Error(status, (std::string(call) + " failed with VkResult " + std::to_string(result)).c_str());
}

}  // namespace anygemm::plugin
