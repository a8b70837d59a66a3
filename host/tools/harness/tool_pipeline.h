#pragma once

#include <cstdint>
#include <span>

#include "host/embedded/calls.h"
#include "host/managed/device.h"

namespace anygemm::host::stress {

// The tools' own shaders, as SPIR-V. The library does not carry them.
std::vector<uint32_t> tool_module(std::string_view name);

// One of those, compiled. It must outlive its work in flight, and may outlive the Device to do so.
class ToolPipeline {
 public:
  ToolPipeline(Device& device, std::span<const uint32_t> spirv, uint32_t argument_bytes);

  // The arguments go in the push constants.
  void record(VkCommandBuffer commands, const void* arguments, uint32_t workgroups) const;

 private:
  Buffer device_owner_;  // A buffer keeps the VkDevice alive.
  EntryPoints<VkDevice> calls_;
  PFN_vkCmdBindPipeline bind_;
  PFN_vkCmdPushConstants push_;
  PFN_vkCmdDispatch dispatch_;
  uint32_t argument_bytes_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace anygemm::host::stress
