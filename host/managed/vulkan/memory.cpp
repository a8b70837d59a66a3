#include "host/managed/vulkan/memory.h"

#include <vk_mem_alloc.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Starts an operand on a cache line, where the driver aligns its memory as far.
constexpr VkDeviceSize kPreferredAlignment = 256;

bool is_for_shaders(MemoryUse use) { return use == MemoryUse::operand || use == MemoryUse::bookkeeping; }

// In the order in which they are tried.
std::vector<VmaAllocationCreateInfo> placements(MemoryUse use, const Heaps& heaps) {
  if (is_for_shaders(use)) {
    std::vector<VmaAllocationCreateInfo> places;
    for (const uint32_t types : heaps.operand_types()) {
      places.push_back(
          heaps.is_shared()
              ? VmaAllocationCreateInfo{.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT, .memoryTypeBits = types}
              : VmaAllocationCreateInfo{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
                                        .memoryTypeBits = types});
    }
    return places;
  }
  VmaAllocationCreateFlags flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;
  flags |= use == MemoryUse::upload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                    : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
  return {{.flags = flags,
           .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
           .requiredFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT}};
}

}  // namespace

uint64_t allocation_bytes(uint64_t bytes) {
  return round_up(std::max<uint64_t>(bytes, 1), kAllocationGranule);
}

Allocator::Allocator(std::shared_ptr<const LogicalDevice> device, const DeviceFacts& facts)
    : device_(std::move(device)),
      max_allocation_bytes_(facts.max_allocation_bytes),
      heaps_(heaps_of(device_->adapter().device(), facts.kind)),
      get_address_(ANYGEMM_FIND(device_->calls(), vkGetBufferDeviceAddress)) {
  set_limits({});
  const PhysicalDevice& physical_device = device_->adapter().device();
  const VmaVulkanFunctions functions{
      .vkGetInstanceProcAddr = physical_device.get_instance_proc_addr,
      .vkGetDeviceProcAddr = ANYGEMM_FIND(entry_points(physical_device), vkGetDeviceProcAddr)};
  // A driver may go on granting memory from a full heap, and then move it about.
  const std::vector<VkDeviceSize> heap_sizes = heaps_.sizes();
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = physical_device.handle,
                                    .device = device_->handle(),
                                    .pHeapSizeLimit = heaps_.is_shared() ? heap_sizes.data() : nullptr,
                                    .pVulkanFunctions = &functions,
                                    .instance = physical_device.instance,
                                    .vulkanApiVersion = VK_API_VERSION_1_2};
  check(vmaCreateAllocator(&info, &handle_), "vmaCreateAllocator");
}

Allocator::~Allocator() { vmaDestroyAllocator(handle_); }

void Allocator::set_limits(const MemoryLimits& limits) {
  allocation_limit_ =
      std::min(limits.allocation_bytes, max_allocation_bytes_) / kAllocationGranule * kAllocationGranule;
  total_limit_ = limits.total_bytes;
}

void Allocator::charge(uint64_t bytes) {
  if (bytes > allocation_limit_) {
    throw Error(Failure::out_of_memory, "a buffer of " + to_string(bytes) + " bytes exceeds the limit of " +
                                            to_string(allocation_limit_.load()) + " on one allocation");
  }
  uint64_t held = allocated_bytes_;
  while (saturating_add(held, bytes) <= total_limit_) {
    if (allocated_bytes_.compare_exchange_weak(held, held + bytes)) return;
  }
  throw Error(Failure::out_of_memory, "a buffer of " + to_string(bytes) + " bytes, with the " +
                                          to_string(held) + " in use, exceeds the memory limit of " +
                                          to_string(total_limit_.load()));
}

Allocation::Allocation(std::shared_ptr<Allocator> allocator, uint64_t bytes, MemoryUse use)
    : allocator_(std::move(allocator)) {
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = allocation_bytes(bytes),
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (is_for_shaders(use)) {
    buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  }
  if (use == MemoryUse::operand) {
    allocator_->charge(buffer.size);
    charged_bytes_ = buffer.size;
  }
  VmaAllocationInfo placed{};
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const VmaAllocationCreateInfo& where : placements(use, allocator_->heaps_)) {
    const VkResult attempt = vmaCreateBufferWithAlignment(allocator_->handle_, &buffer, &where,
                                                          kPreferredAlignment, &buffer_, &memory_, &placed);
    // That is the answer if the buffer can have none of these types.
    if (attempt != VK_ERROR_FEATURE_NOT_PRESENT) result = attempt;
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) break;
  }
  if (result != VK_SUCCESS) {
    allocator_->allocated_bytes_ -= charged_bytes_;
    throw error_from(result, "allocating " + to_string(buffer.size) + " bytes");
  }
  if (is_for_shaders(use)) {
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                         .buffer = buffer_};
    address_ = allocator_->get_address_(allocator_->device_->handle(), &info);
  }
  VkMemoryPropertyFlags flags = 0;
  vmaGetMemoryTypeProperties(allocator_->handle_, placed.memoryType, &flags);
  if (placed.pMappedData == nullptr || (flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) return;
  mapped_ = {static_cast<std::byte*>(placed.pMappedData), static_cast<size_t>(bytes)};
  is_cached_ = (flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
}

Allocation::~Allocation() {
  vmaDestroyBuffer(allocator_->handle_, buffer_, memory_);
  allocator_->allocated_bytes_ -= charged_bytes_;
}

}  // namespace anygemm::host
