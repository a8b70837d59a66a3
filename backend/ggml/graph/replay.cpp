#include "backend/ggml/graph/replay.h"

namespace anygemm::plugin {

Replay::Replay(Device& device, const Vulkan& vulkan, const Program& program, anygemm_span marks)
    : device_(device), vulkan_(vulkan) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = vulkan.queue_family};
  check(vulkan.vkCreateCommandPool(vulkan.device, &pool, nullptr, &pool_), "vkCreateCommandPool");
  try {
    record(program, marks);
  } catch (...) {
    vulkan.vkDestroyCommandPool(vulkan.device, pool_, nullptr);
    throw;
  }
}

Replay::~Replay() {
  // A hung device may yet read the commands.
  if (anygemm_wait(device_.get(), nullptr) != ANYGEMM_TIMEOUT)
    vulkan_.vkDestroyCommandPool(vulkan_.device, pool_, nullptr);
}

void Replay::record(const Program& program, anygemm_span marks) {
  const VkCommandBufferAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               .commandPool = pool_,
                                               .level = VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                                               .commandBufferCount = 1};
  check(vulkan_.vkAllocateCommandBuffers(vulkan_.device, &allocation, &commands_),
        "vkAllocateCommandBuffers");
  const VkCommandBufferInheritanceInfo nothing{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .pInheritanceInfo = &nothing};
  check(vulkan_.vkBeginCommandBuffer(commands_, &begin), "vkBeginCommandBuffer");
  uint32_t level = 0;
  std::vector<anygemm_operands> groups;
  for (const uint32_t index : program.order) {
    const Command& command = program.commands[index];
    if (std::exchange(level, command.level) != command.level)
      vulkan_.barrier_after(commands_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT);
    command.fill(groups);
    groups.front().marks = marks;
    command.plan->usual().plan.record(commands_, groups);
    marks_ += static_cast<uint32_t>(command.plan->usual().info.marks);
  }
  check(vulkan_.vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
}

void Replay::add_to(anygemm_recording& recording) const {
  vulkan_.vkCmdExecuteCommands(recording.commands, 1, &commands_);
  recording.expected_marks += marks_;
}

}  // namespace anygemm::plugin
