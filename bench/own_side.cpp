#include "bench/own_side.h"

#include <algorithm>

#include "host/embedded/calls.h"

namespace anygemm::bench {
namespace {

// The plan is recorded as it is, since it may have been made for a device with features masked.
std::optional<host::CompiledPacking> compile(host::Device& device, const Workload& workload,
                                             const std::optional<host::PackingPlan>& packing) {
  if (!packing) return std::nullopt;
  const host::PackingRequest request{.problem = workload.problem()};
  return host::CompiledPacking{device.context().prepare(request, {}, packing->plan), packing->packed,
                               packing->packed_bytes};
}

}  // namespace

DeviceIdentity identity_of(const host::Device& device) {
  VkPhysicalDeviceIDProperties ids{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &ids};
  const host::PhysicalDevice& physical = device.handles().physical_device;
  ANYGEMM_FIND(host::entry_points(physical), vkGetPhysicalDeviceProperties2)(physical.handle, &properties);
  DeviceIdentity identity{.name = device.facts().name, .uuid = {}, .vulkan_index = device.listing().index};
  std::ranges::copy(ids.deviceUUID, identity.uuid.begin());
  return identity;
}

OwnWeights::OwnWeights(host::Device& device, const Workload& workload,
                       const std::optional<host::PackingPlan>& packing)
    : packing_(packing), block_(device, *workload.weights().block(), compile(device, workload, packing)) {
  block_.add_copies(device, workload.weights().copies() - 1);
}

bool OwnWeights::was_packed_by(const std::optional<host::PackingPlan>& packing) const {
  if (!packing || !packing_) return packing.has_value() == packing_.has_value();
  return packing->plan.pipelines == packing_->plan.pipelines &&
         packing->packed_bytes == packing_->packed_bytes;
}

OwnOperands::OwnOperands(host::Device& device, const Workload& source, const OwnWeights& weights)
    : allowed(source.problem().narrowing), harness(device) {
  harness.load({device, source.inputs(), weights.block()});
}

OwnContender::OwnContender(host::Device& device, OwnOperands& operands, host::CompiledPlan compiled,
                           host::Determinism level)
    : device_(device), operands_(operands), compiled_(std::move(compiled)), level_(level) {
  operands.harness.reserve_workspace(compiled_.plan());
}

host::Narrowing OwnContender::narrowing() const {
  const host::Narrowing allowed = operands_.allowed;
  return level_ == host::Determinism::portable ? host::Narrowing{.int8 = allowed.int8} : allowed;
}

void OwnContender::compute(std::span<std::byte> result) {
  operands_.harness.run_for_check(compiled_);
  operands_.harness.download(result);
}

double OwnContender::time_burst(uint32_t products) {
  const auto record = [&](VkCommandBuffer commands) {
    const host::Operands operands = operands_.harness.next_operands();
    const Stopwatch recording;
    compiled_.record(commands, operands);
    recording_seconds_ = std::min(recording_seconds_, recording.seconds());
  };
  return host::harness::time_burst(device_, products, compiled_.plan().seconds, record).host;
}

}  // namespace anygemm::bench
