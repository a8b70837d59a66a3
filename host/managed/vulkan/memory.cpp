#include "host/managed/vulkan/memory.h"

#include <vk_mem_alloc.h>

#include <algorithm>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Starts an operand on a cache line, where the driver aligns its memory as far.
constexpr VkDeviceSize kPreferredAlignment = 256;

bool is_device_local(MemoryUse use) { return use == MemoryUse::operand || use == MemoryUse::bookkeeping; }

VmaAllocationCreateInfo placement(MemoryUse use) {
  // Required rather than preferred: a silent move to system memory would put every read on the bus.
  if (is_device_local(use)) {
    return {.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE,
            .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  }
  VmaAllocationCreateFlags flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;
  flags |= use == MemoryUse::upload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                    : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
  return {.flags = flags,
          .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
          .requiredFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
}

}  // namespace

uint64_t allocation_bytes(uint64_t bytes) {
  return round_up(std::max<uint64_t>(bytes, 1), kAllocationGranule);
}

Allocator::Allocator(std::shared_ptr<const LogicalDevice> device, uint64_t max_allocation_bytes)
    : device_(std::move(device)),
      max_allocation_bytes_(max_allocation_bytes),
      get_address_(ANYGEMM_FIND(device_->calls(), vkGetBufferDeviceAddress)) {
  set_limits({});
  const PhysicalDevice& physical_device = device_->adapter().device();
  const VmaVulkanFunctions functions{
      .vkGetInstanceProcAddr = physical_device.get_instance_proc_addr,
      .vkGetDeviceProcAddr = ANYGEMM_FIND(entry_points(physical_device), vkGetDeviceProcAddr)};
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = physical_device.handle,
                                    .device = device_->handle(),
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
  if (is_device_local(use)) {
    buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  }
  if (use == MemoryUse::operand) {
    allocator_->charge(buffer.size);
    charged_bytes_ = buffer.size;
  }
  const VmaAllocationCreateInfo where = placement(use);
  VmaAllocationInfo placed{};
  const VkResult result = vmaCreateBufferWithAlignment(allocator_->handle_, &buffer, &where,
                                                       kPreferredAlignment, &buffer_, &memory_, &placed);
  if (result != VK_SUCCESS) {
    allocator_->allocated_bytes_ -= charged_bytes_;
    throw error_from(result, "allocating " + to_string(buffer.size) + " bytes");
  }
  if (is_device_local(use)) {
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                         .buffer = buffer_};
    address_ = allocator_->get_address_(allocator_->device_->handle(), &info);
  } else {
    mapped_ = {static_cast<std::byte*>(placed.pMappedData), static_cast<size_t>(bytes)};
  }
}

Allocation::~Allocation() {
  vmaDestroyBuffer(allocator_->handle_, buffer_, memory_);
  allocator_->allocated_bytes_ -= charged_bytes_;
}

}  // namespace anygemm::host
