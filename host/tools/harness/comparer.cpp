#include "host/tools/harness/comparer.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/device/target.h"

namespace anygemm::host::stress {
namespace {

constexpr uint64_t kThreads = 128;
// 2048 invocations, which is as many as the largest compute units hold.
constexpr uint64_t kWorkgroupsPerUnit = 16;

}  // namespace

Comparer::Comparer(Device& device, uint32_t load_percent)
    : pipeline_(device, tool_module("compare"), sizeof(Comparison)),
      barrier_(ANYGEMM_FIND(entry_points(device.handles().physical_device, device.handles().device),
                            vkCmdPipelineBarrier)) {
  const Target target(device.facts());
  // Many short workgroups leave less of a tail than one wave of long ones, but a load limit counts them all.
  const uint64_t waves = load_percent == 100 ? 8 : 1;
  most_workgroups_ =
      std::clamp<uint64_t>(target.compute_units() * kWorkgroupsPerUnit * waves * load_percent / 100, 1,
                           target.facts.max_workgroups);
  most_iterations_ = target.quirks.max_loop_iterations / 2;
  bytes_per_second_ =
      target.quirks.memory_bytes_per_second_per_unit * target.compute_units() * load_percent / 100;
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
  pipeline_.record(commands, &comparison, workgroups(comparison));
}

void Comparer::record_barrier(VkCommandBuffer commands) const {
  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  barrier_(commands, kCompute, kCompute, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace anygemm::host::stress
