#include "bench/sides/device_side.h"

#include <algorithm>

#include "host/embedded/calls.h"

namespace anygemm::bench {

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

host::harness::DeviceBlock load_weights(host::Device& device, const CaseData& data,
                                        const std::optional<Prepacking>& packing) {
  std::optional<host::CompiledPacking> compiled;
  if (packing) {
    // The plan is recorded as it is, since it may have been made for a device with features masked.
    const auto& [plan, packed, bytes] = packing->planned;
    compiled = host::CompiledPacking{device.context().prepare(packing->request, {}, plan), packed, bytes};
  }
  host::harness::DeviceBlock weights(device, *data.inputs.block(Role::weights), compiled);
  weights.add_copies(device, data.copies - 1);
  return weights;
}

DeviceContender::DeviceContender(host::Device& device, host::harness::Harness& harness,
                                 host::CompiledPlan compiled, host::Narrowing narrowing)
    : device_(device), harness_(harness), compiled_(std::move(compiled)), narrowing_(narrowing) {
  harness.reserve_workspace(compiled_.plan());
}

void DeviceContender::compute(std::span<std::byte> result) {
  harness_.run_for_check(compiled_);
  harness_.download(result);
}

double DeviceContender::time_burst(uint32_t runs) {
  const auto record = [&](VkCommandBuffer commands) {
    const host::Operands operands = harness_.next_operands();
    const Stopwatch recording;
    compiled_.record(commands, operands);
    recording_seconds_ = std::min(recording_seconds_, recording.seconds());
  };
  return host::harness::time_burst(device_, runs, compiled_.plan().seconds, record).host;
}

}  // namespace anygemm::bench
