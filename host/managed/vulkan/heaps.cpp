#include "host/managed/vulkan/heaps.h"

#include <algorithm>
#include <span>

#include "host/embedded/calls.h"

namespace anygemm::host {

uint64_t Heaps::operand_bytes() const {
  uint64_t all = 0;
  uint64_t largest_local = 0;
  for (const VkMemoryHeap& heap : std::span(memory_.memoryHeaps).first(memory_.memoryHeapCount)) {
    all += heap.size;
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      largest_local = std::max<uint64_t>(largest_local, heap.size);
  }
  return is_shared_ ? all : largest_local;
}

std::vector<uint32_t> Heaps::operand_types() const {
  const uint32_t local = types_with(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  if (!is_shared_) return {local};
  // What the host can write by itself spares a copy, but device-local memory can be faster for the device.
  const uint32_t mappable =
      types_with(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  std::vector<uint32_t> sets{local & mappable, local & ~mappable, mappable & ~local,
                             types_with(0) & ~(local | mappable)};
  std::erase(sets, 0);
  return sets;
}

std::vector<VkDeviceSize> Heaps::sizes() const {
  std::vector<VkDeviceSize> sizes(memory_.memoryHeapCount);
  for (size_t heap = 0; heap < sizes.size(); ++heap) sizes[heap] = memory_.memoryHeaps[heap].size;
  return sizes;
}

uint32_t Heaps::types_with(VkMemoryPropertyFlags flags) const {
  uint32_t types = 0;
  for (uint32_t type = 0; type < memory_.memoryTypeCount; ++type) {
    if ((memory_.memoryTypes[type].propertyFlags & flags) == flags) types |= 1U << type;
  }
  return types;
}

Heaps heaps_of(const PhysicalDevice& device, DeviceKind kind) {
  VkPhysicalDeviceMemoryProperties memory{};
  ANYGEMM_FIND(entry_points(device), vkGetPhysicalDeviceMemoryProperties)(device.handle, &memory);
  return {memory, kind};
}

}  // namespace anygemm::host
