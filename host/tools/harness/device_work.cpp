#include "host/tools/harness/device_work.h"

#include <chrono>

#include "host/device/target.h"
#include "host/embedded/calls.h"

namespace anygemm::host::harness {

Buffer uploaded(Device& device, std::span<const std::byte> bytes) {
  Buffer buffer = device.allocate(bytes.size());
  device.upload(buffer, 0, bytes);
  return buffer;
}

Buffer filled(Device& device, uint64_t bytes, uint32_t word) {
  Buffer buffer = device.allocate(bytes);
  device.fill(buffer, 0, bytes, word);
  return buffer;
}

double memory_seconds(const Device& device, uint64_t bytes) {
  const Target target(device.facts());
  return static_cast<double>(bytes) /
         (target.quirks.memory_bytes_per_second_per_unit * target.compute_units());
}

double run_once(Device& device, const CompiledPlan& compiled, const Operands& operands) {
  if (compiled.options().slice_seconds != 0) return device.run(compiled, operands);
  return device.time([&](VkCommandBuffer commands) { compiled.record(commands, operands); },
                     kCautiousSlowness * compiled.plan().seconds);
}

void pack(Device& device, const CompiledPacking& packing, Operands plain, Span destination) {
  plain[Operand::d] = destination;
  run_once(device, packing.compiled, plain);
}

void record_back_to_back(const Device& device, VkCommandBuffer commands, size_t count,
                         const std::function<void(size_t)>& record) {
  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  const auto barrier = ANYGEMM_FIND(entry_points(device.handles().physical_device, device.handles().device),
                                    vkCmdPipelineBarrier);
  for (size_t i = 0; i < count; ++i) {
    if (i != 0) barrier(commands, kCompute, kCompute, 0, 1, &memory, 0, nullptr, 0, nullptr);
    record(i);
  }
}

BurstSeconds time_burst(Device& device, size_t count, double estimated_seconds_each, const Recorder& record) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point recorded_at;
  const auto record_all = [&](VkCommandBuffer commands) {
    record_back_to_back(device, commands, count, [&](size_t /*run*/) { record(commands); });
    recorded_at = Clock::now();
  };
  const double seconds = device.time(record_all, estimated_seconds_each * static_cast<double>(count));
  return {.device = seconds, .host = std::chrono::duration<double>(Clock::now() - recorded_at).count()};
}

}  // namespace anygemm::host::harness
