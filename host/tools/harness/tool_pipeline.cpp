#include "host/tools/harness/tool_pipeline.h"

#include <vector>

#include "host/device/quirks.h"
#include "host/spirv/module_store.h"
#include "host/spirv/word_pairs.h"

namespace anygemm::spirv {
ModuleStore tool_modules();
}

namespace anygemm::host::stress {

std::vector<uint32_t> tool_module(std::string_view name) {
  return spirv::find_module(spirv::tool_modules(), name).unpack();
}

ToolPipeline::ToolPipeline(Device& device, std::span<const uint32_t> spirv, uint32_t argument_bytes)
    : device_owner_(device.allocate(0)),
      calls_(entry_points(device.handles().physical_device, device.handles().device)),
      bind_(ANYGEMM_FIND(calls_, vkCmdBindPipeline)),
      push_(ANYGEMM_FIND(calls_, vkCmdPushConstants)),
      dispatch_(ANYGEMM_FIND(calls_, vkCmdDispatch)),
      argument_bytes_(argument_bytes) {
  VkDevice handle = device.handles().device;
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = argument_bytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &range};
  layout_ = ANYGEMM_CREATE(calls_, handle, PipelineLayout, layout);
  std::vector<uint32_t> words(spirv.begin(), spirv.end());
  if (quirks_for(device.facts()).adds_word_pairs) words = spirv::with_word_pairs_added(words);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = words.size() * sizeof(uint32_t),
                                        .pCode = words.data()};
  const auto shader = ANYGEMM_CREATE(calls_, handle, ShaderModule, source);
  const VkComputePipelineCreateInfo pipeline{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout_.get()};
  const auto create = [&](VkDevice on, const VkComputePipelineCreateInfo* info,
                          const VkAllocationCallbacks* allocator, VkPipeline* made) {
    return ANYGEMM_FIND(calls_, vkCreateComputePipelines)(on, VK_NULL_HANDLE, 1, info, allocator, made);
  };
  pipeline_ = Owned<VkPipeline>(handle, "vkCreateComputePipelines", create, pipeline,
                                ANYGEMM_FIND(calls_, vkDestroyPipeline));
}

void ToolPipeline::record(VkCommandBuffer commands, const void* arguments, uint32_t workgroups) const {
  bind_(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  push_(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, argument_bytes_, arguments);
  dispatch_(commands, workgroups, 1, 1);
}

}  // namespace anygemm::host::stress
