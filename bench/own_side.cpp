#include "bench/own_side.h"

#include <algorithm>

namespace anygemm::bench {
namespace {

using host::Operand;

template <typename Function>
Function vulkan_function(const host::Device& device, const char* name) {
  const host::PhysicalDevice& physical = device.handles().physical_device;
  return reinterpret_cast<Function>(physical.get_instance_proc_addr(physical.instance, name));
}

}  // namespace

DeviceIdentity identity_of(const host::Device& device) {
  VkPhysicalDeviceIDProperties ids{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &ids};
  vulkan_function<PFN_vkGetPhysicalDeviceProperties2>(device, "vkGetPhysicalDeviceProperties2")(
      device.handles().physical_device.handle, &properties);
  DeviceIdentity identity{.name = device.facts().name, .uuid = {}, .vulkan_index = device.listing().index};
  std::ranges::copy(ids.deviceUUID, identity.uuid.begin());
  return identity;
}

OwnOperands::OwnOperands(host::Device& device, const Workload& workload)
    : device_(device),
      workload_(workload),
      copies_a_buffer_(std::max<uint64_t>(device.memory_limits().allocation_bytes / workload.a_pitch(), 1)),
      b_(device.allocate(workload.b().size())),
      d_(device.allocate(host::extent_bytes(workload.problem(), Operand::d))) {
  const uint64_t pitch = workload.a_pitch();
  const uint64_t bytes = workload.a().size();
  for (uint64_t first = 0; first < workload.a_copies(); first += copies_a_buffer_) {
    const uint64_t copies = std::min(copies_a_buffer_, workload.a_copies() - first);
    const host::Buffer& buffer = a_.emplace_back(device.allocate(copies * pitch));
    device.upload(buffer, 0, workload.a());
    std::vector<VkBufferCopy> regions;
    for (uint64_t copy = 1; copy < copies; ++copy) {
      regions.push_back({.srcOffset = 0, .dstOffset = copy * pitch, .size = bytes});
    }
    if (regions.empty()) continue;
    const auto copy_buffer = vulkan_function<PFN_vkCmdCopyBuffer>(device, "vkCmdCopyBuffer");
    device.time([&](VkCommandBuffer commands) {
      copy_buffer(commands, buffer.handle(), buffer.handle(), static_cast<uint32_t>(regions.size()),
                  regions.data());
    });
  }
  device.upload(b_, 0, workload.b());
}

void OwnOperands::reserve_workspace(uint64_t bytes) {
  if (bytes > workspace_.bytes()) workspace_ = device_.allocate(bytes);
}

void OwnOperands::poison() {
  constexpr uint32_t kPoisonWord = kPoisonByte * 0x01010101U;
  device_.fill(d_, 0, d_.bytes(), kPoisonWord);
  if (workspace_.bytes() != 0) device_.fill(workspace_, 0, workspace_.bytes(), kPoisonWord);
}

void OwnOperands::download(std::span<std::byte> result) { device_.download(d_, 0, result); }

host::Operands OwnOperands::for_product(uint32_t index) const {
  const uint64_t copy = index % workload_.a_copies();
  host::Operands operands;
  operands[Operand::a] = a_.at(copy / copies_a_buffer_).span(copy % copies_a_buffer_ * workload_.a_pitch());
  operands[Operand::b] = b_.span();
  operands[Operand::d] = d_.span();
  if (workspace_.bytes() != 0) operands[Operand::workspace] = workspace_.span();
  return operands;
}

OwnContender::OwnContender(host::Device& device, OwnOperands& operands, host::PreparedProduct product)
    : device_(device),
      operands_(operands),
      product_(std::move(product)),
      record_barrier_(vulkan_function<PFN_vkCmdPipelineBarrier>(device, "vkCmdPipelineBarrier")) {
  operands.reserve_workspace(product_.plan().workspace_bytes);
}

void OwnContender::compute(std::span<std::byte> result) {
  operands_.poison();
  run(operands_.a_copies() - 1, 1);
  operands_.download(result);
}

double OwnContender::time_burst(uint32_t products) { return run(0, products); }

double OwnContender::run(uint32_t first, uint32_t products) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  Stopwatch since_recorded;
  const auto record = [&](VkCommandBuffer commands) {
    for (uint32_t i = 0; i < products; ++i) {
      if (i != 0) {
        record_barrier_(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                        0, 1, &barrier, 0, nullptr, 0, nullptr);
      }
      const host::Operands operands = operands_.for_product(first + i);
      const Stopwatch recording;
      product_.record(commands, operands);
      recording_seconds_ = std::min(recording_seconds_, recording.seconds());
    }
    since_recorded = {};
  };
  device_.time(record, product_.plan().seconds * products);
  return since_recorded.seconds();
}

}  // namespace anygemm::bench
