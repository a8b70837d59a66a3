#include "bench/own_side.h"

#include <algorithm>

#include "host/core/arithmetic.h"

namespace anygemm::bench {
namespace {

using host::Operand;

template <typename Function>
Function vulkan_function(const host::Device& device, const char* name) {
  const host::PhysicalDevice& physical = device.handles().physical_device;
  return reinterpret_cast<Function>(physical.get_instance_proc_addr(physical.instance, name));
}

// One copy of the weights in the form in which products read it.
host::Buffer upload_weights(host::Device& device, const Workload& workload,
                            const std::optional<host::PackingPlan>& packing) {
  const Weights& weights = workload.weights();
  host::Buffer plain = device.allocate(weights.bytes().size());
  device.upload(plain, 0, weights.bytes());
  if (!packing) return plain;

  host::Buffer packed = device.allocate(packing->packed_bytes);
  host::Operands operands = weights.operands_at(plain.address());
  operands[Operand::d] = packed.span();
  const host::CompiledPlan packer =
      device.context().prepare(host::PackingRequest{.problem = workload.problem()}, {}, packing->plan);
  device.time([&](VkCommandBuffer commands) { packer.record(commands, operands); }, packing->plan.seconds);
  return packed;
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

OwnWeights::OwnWeights(host::Device& device, const Workload& workload,
                       const std::optional<host::PackingPlan>& packing)
    : weights_(workload.weights()),
      packing_(packing),
      pitch_(packing ? host::round_up(packing->packed_bytes, kCopyAlignment) : weights_.pitch()),
      copies_a_buffer_(std::max<uint64_t>(device.memory_limits().allocation_bytes / pitch_, 1)) {
  const host::Buffer original = upload_weights(device, workload, packing);
  const auto copy_buffer = vulkan_function<PFN_vkCmdCopyBuffer>(device, "vkCmdCopyBuffer");
  for (uint64_t first = 0; first < weights_.copies(); first += copies_a_buffer_) {
    const uint64_t copies = std::min(copies_a_buffer_, weights_.copies() - first);
    const host::Buffer& buffer = buffers_.emplace_back(device.allocate(copies * pitch_));
    std::vector<VkBufferCopy> regions;
    regions.reserve(copies);
    for (uint64_t copy = 0; copy < copies; ++copy) {
      regions.push_back({.srcOffset = 0, .dstOffset = copy * pitch_, .size = original.bytes()});
    }
    device.time([&](VkCommandBuffer commands) {
      copy_buffer(commands, original.handle(), buffer.handle(), static_cast<uint32_t>(regions.size()),
                  regions.data());
    });
  }
}

bool OwnWeights::was_packed_by(const std::optional<host::PackingPlan>& packing) const {
  if (!packing || !packing_) return packing.has_value() == packing_.has_value();
  return packing->plan.pipelines == packing_->plan.pipelines &&
         packing->packed_bytes == packing_->packed_bytes;
}

host::Operands OwnWeights::for_copy(uint64_t copy) const {
  const host::Span place = buffers_.at(copy / copies_a_buffer_).span(copy % copies_a_buffer_ * pitch_);
  if (!packing_) return weights_.operands_at(place.address);
  host::Operands operands;
  operands[Operand::a] = place;
  return operands;
}

OwnOperands::OwnOperands(host::Device& device, const Workload& workload, const OwnWeights& weights)
    : device_(device),
      workload_(workload),
      weights_(weights),
      b_(device.allocate(workload.b().size())),
      ids_(device.allocate(workload.ids().size())),
      d_(device.allocate(host::extent_bytes(workload.problem(), Operand::d))) {
  device.upload(b_, 0, workload.b());
  device.upload(ids_, 0, workload.ids());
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

host::Operands OwnOperands::for_next_product() {
  ++products_;
  return operands(products_ % workload_.weights().copies(), products_ % kIdSets);
}

host::Operands OwnOperands::operands(uint64_t copy, uint64_t id_set) const {
  host::Operands operands = weights_.for_copy(copy);
  if (ids_.bytes() != 0) operands[Operand::ids] = ids_.span(ids_.bytes() / kIdSets * id_set);
  operands[Operand::b] = b_.span();
  operands[Operand::d] = d_.span();
  if (workspace_.bytes() != 0) operands[Operand::workspace] = workspace_.span();
  return operands;
}

OwnContender::OwnContender(host::Device& device, OwnOperands& operands, host::CompiledPlan product,
                           host::Determinism level)
    : device_(device), operands_(operands), product_(std::move(product)), level_(level) {
  operands.reserve_workspace(product_.plan().workspace_bytes);
}

host::Narrowing OwnContender::narrowing() const {
  const host::Narrowing allowed = operands_.workload().problem().narrowing;
  return level_ == host::Determinism::portable ? host::Narrowing{.int8 = allowed.int8} : allowed;
}

void OwnContender::compute(std::span<std::byte> result) {
  operands_.poison();
  device_.time([&](VkCommandBuffer commands) { product_.record(commands, operands_.for_check()); },
               product_.plan().seconds);
  operands_.download(result);
}

double OwnContender::time_burst(uint32_t products) {
  return time_in_a_row(device_, products, product_.plan().seconds, [&](VkCommandBuffer commands) {
    const host::Operands operands = operands_.for_next_product();
    const Stopwatch recording;
    product_.record(commands, operands);
    recording_seconds_ = std::min(recording_seconds_, recording.seconds());
  });
}

double time_in_a_row(host::Device& device, uint32_t count, double seconds_each,
                     const host::Recorder& record) {
  const auto record_barrier = vulkan_function<PFN_vkCmdPipelineBarrier>(device, "vkCmdPipelineBarrier");
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  Stopwatch since_recorded;
  const auto record_all = [&](VkCommandBuffer commands) {
    for (uint32_t i = 0; i < count; ++i) {
      if (i != 0) {
        record_barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                       0, 1, &barrier, 0, nullptr, 0, nullptr);
      }
      record(commands);
    }
    since_recorded = {};
  };
  device.time(record_all, seconds_each * count);
  return since_recorded.seconds();
}

}  // namespace anygemm::bench
