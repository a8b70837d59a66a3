#include "host/managed/vulkan/logical_device.h"

#include <utility>
#include <vector>

#include "host/core/error.h"

namespace anygemm::host {
namespace {

constexpr float kQueuePriority = 0.5F;

QueueFamily require_queue_family(const Adapter& adapter) {
  const std::optional<QueueFamily> family = choose_queue_family(adapter.device());
  if (!family) throw Error(Failure::unsupported, adapter.name() + " has no compute queue");
  return *family;
}

std::vector<VkQueueFamilyProperties> queue_families(const PhysicalDevice& device) {
  const auto list = ANYGEMM_FIND(entry_points(device), vkGetPhysicalDeviceQueueFamilyProperties);
  uint32_t count = 0;
  list(device.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  list(device.handle, &count, families.data());
  return families;
}

std::optional<uint32_t> choose_transfer_family(const PhysicalDevice& device) {
  const std::vector<VkQueueFamilyProperties> families = queue_families(device);
  for (uint32_t index = 0; index < families.size(); ++index) {
    if ((families[index].queueFlags & ~VkQueueFlags{VK_QUEUE_SPARSE_BINDING_BIT}) == VK_QUEUE_TRANSFER_BIT)
      return index;
  }
  return std::nullopt;
}

VkDeviceQueueCreateInfo one_queue_of(uint32_t family) {
  return {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
          .queueFamilyIndex = family,
          .queueCount = 1,
          .pQueuePriorities = &kQueuePriority};
}

}  // namespace

std::optional<QueueFamily> choose_queue_family(const PhysicalDevice& device) {
  const std::vector<VkQueueFamilyProperties> families = queue_families(device);
  // Prefer a family with timestamps, which pacing needs; then one without graphics, which does not hold up
  // the desktop.
  std::optional<QueueFamily> best;
  int best_score = -1;
  for (uint32_t index = 0; index < families.size(); ++index) {
    const VkQueueFamilyProperties& family = families[index];
    if ((family.queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    const int score =
        (family.timestampValidBits != 0 ? 2 : 0) + ((family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0 ? 1 : 0);
    if (score <= best_score) continue;
    best = {.index = index, .timestamp_bits = family.timestampValidBits};
    best_score = score;
  }
  return best;
}

LogicalDevice::LogicalDevice(std::shared_ptr<const Instance> instance, const PhysicalDevice& physical_device,
                             bool pipeline_statistics)
    : instance_(std::move(instance)),
      adapter_(physical_device),
      queue_family_(require_queue_family(adapter_)),
      transfer_family_(choose_transfer_family(physical_device)),
      queue_infos_{one_queue_of(queue_family_.index), one_queue_of(transfer_family_.value_or(0))},
      create_info_{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                   .queueCreateInfoCount = transfer_family_ ? 2U : 1U,
                   .pQueueCreateInfos = queue_infos_.data()},
      get_device_proc_addr_(ANYGEMM_FIND(entry_points(physical_device), vkGetDeviceProcAddr)),
      destroy_device_(ANYGEMM_FIND(entry_points(physical_device), vkDestroyDevice)) {
  FeatureSet wanted = offered_features(adapter_);
  if (!pipeline_statistics) wanted.erase(DeviceFeature::pipeline_statistics);
  features_.merge(adapter_, wanted, create_info_);
  const auto create = ANYGEMM_FIND(entry_points(physical_device), vkCreateDevice);
  check(create(physical_device.handle, &create_info_, nullptr, &handle_), "vkCreateDevice");
}

VkQueue LogicalDevice::transfer_queue() const {
  VkQueue queue = VK_NULL_HANDLE;
  if (transfer_family_) ANYGEMM_FIND(calls(), vkGetDeviceQueue)(handle_, *transfer_family_, 0, &queue);
  return queue;
}

LogicalDevice::~LogicalDevice() { destroy_device_(handle_, nullptr); }

}  // namespace anygemm::host
