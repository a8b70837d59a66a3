#include "backend/ggml/backend/raw_buffer.h"

#include <algorithm>
#include <array>

namespace anygemm::plugin {

RawBuffer::RawBuffer(const Vulkan& vulkan, uint64_t bytes, Side side) : vulkan_(vulkan), bytes_(bytes) {
  const std::array families{vulkan.queue_family, vulkan.transfer_queue_family};
  const bool is_shared = vulkan.transfer_queue != nullptr && families[0] != families[1];
  const VkBufferCreateInfo buffer{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
      .sharingMode = is_shared ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
      .queueFamilyIndexCount = is_shared ? 2U : 0U,
      .pQueueFamilyIndices = families.data()};
  try {
    check(vulkan.vkCreateBuffer(vulkan.device, &buffer, nullptr, &buffer_), "vkCreateBuffer");
    VkMemoryRequirements needs{};
    vulkan.vkGetBufferMemoryRequirements(vulkan.device, buffer_, &needs);
    const VkMemoryAllocateInfo memory{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                      .allocationSize = needs.size,
                                      .memoryTypeIndex = memory_type(needs.memoryTypeBits, side)};
    check(vulkan.vkAllocateMemory(vulkan.device, &memory, nullptr, &memory_), "vkAllocateMemory");
    check(vulkan.vkBindBufferMemory(vulkan.device, buffer_, memory_, 0), "vkBindBufferMemory");
    if (side == Side::host)
      check(vulkan.vkMapMemory(vulkan.device, memory_, 0, VK_WHOLE_SIZE, 0, &mapped_), "vkMapMemory");
  } catch (...) {
    release();
    throw;
  }
}

uint32_t RawBuffer::memory_type(uint32_t allowed, Side side) const {
  const VkMemoryPropertyFlags needed = side == Side::host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                                VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                                                VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                                          : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  vulkan_.instance_call<PFN_vkGetPhysicalDeviceMemoryProperties>("vkGetPhysicalDeviceMemoryProperties")(
      vulkan_.physical_device, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if (((allowed >> type) & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & needed) == needed)
      return type;
  }
  throw Error(ANYGEMM_UNSUPPORTED, "the device cannot access any cached host memory");
}

void RawBuffer::release() const noexcept {
  vulkan_.vkDestroyBuffer(vulkan_.device, buffer_, nullptr);
  vulkan_.vkFreeMemory(vulkan_.device, memory_, nullptr);
}

uint64_t bytes_per_submission(const Device& device) {
  const double seconds = std::min(device.limits().submission_seconds / 2, 1.0);
  return (static_cast<uint64_t>(seconds * kSlowBusBytesPerSecond) / sizeof(uint32_t) + 1) * sizeof(uint32_t);
}

}  // namespace anygemm::plugin
