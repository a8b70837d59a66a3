#include "host/stress/comparer.h"

#include <algorithm>

#include "host/plan/arithmetic.h"
#include "host/plan/target.h"

namespace anygemm::host::stress {
namespace {

constexpr uint64_t kThreads = 128;
// 2048 invocations, which is as many as the largest compute units hold.
constexpr uint64_t kWorkgroupsPerUnit = 16;

}  // namespace

Comparer::Comparer(Device& device, uint32_t load_percent)
    : device_owner_(device.allocate(0)),
      calls_(entry_points(device.handles().physical_device, device.handles().device)),
      bind_(ANYGEMM_FIND(calls_, vkCmdBindPipeline)),
      push_(ANYGEMM_FIND(calls_, vkCmdPushConstants)),
      dispatch_(ANYGEMM_FIND(calls_, vkCmdDispatch)),
      barrier_(ANYGEMM_FIND(calls_, vkCmdPipelineBarrier)) {
  const Target target(device.facts());
  // Many short workgroups leave less of a tail than one wave of long ones, but a load limit counts them all.
  const uint64_t waves = load_percent == 100 ? 8 : 1;
  most_workgroups_ =
      std::clamp<uint64_t>(target.compute_units() * kWorkgroupsPerUnit * waves * load_percent / 100, 1,
                           target.facts.max_workgroups);
  most_iterations_ = target.quirks.max_loop_iterations / 2;
  bytes_per_second_ =
      target.quirks.memory_bytes_per_second_per_unit * target.compute_units() * load_percent / 100;

  VkDevice handle = device.handles().device;
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = sizeof(Comparison)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &range};
  layout_ = ANYGEMM_CREATE(calls_, handle, PipelineLayout, layout);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = compare_module().size_bytes(),
                                        .pCode = compare_module().data()};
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

uint32_t Comparer::workgroups(const Comparison& comparison) const {
  const uint64_t at_one_vector_each = divide_up(comparison.end_vector - comparison.first_vector, kThreads);
  const uint64_t within_loop_limit = divide_up(at_one_vector_each, most_iterations_ / (comparison.count + 2));
  return static_cast<uint32_t>(std::max(std::min(at_one_vector_each, most_workgroups_), within_loop_limit));
}

double Comparer::estimated_seconds(uint64_t bytes_read) const {
  return static_cast<double>(bytes_read) / bytes_per_second_;
}

void Comparer::record(VkCommandBuffer commands, const Comparison& comparison) const {
  bind_(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  push_(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof comparison, &comparison);
  dispatch_(commands, workgroups(comparison), 1, 1);
}

void Comparer::record_barrier(VkCommandBuffer commands) const {
  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  barrier_(commands, kCompute, kCompute, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace anygemm::host::stress
