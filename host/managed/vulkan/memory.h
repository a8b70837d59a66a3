// Allocates device and staging memory through Vulkan Memory Allocator, within the caller's limits.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "host/embedded/vulkan.h"
#include "host/managed/options.h"
#include "host/managed/vulkan/heaps.h"
#include "host/managed/vulkan/logical_device.h"

// Declared here so that other files need not read the allocator's 19,000-line header.
struct VmaAllocator_T;
struct VmaAllocation_T;

namespace anygemm::host {

// Shaders read whole aligned words, and vectors of them, so sizes are rounded up to this.
inline constexpr uint64_t kAllocationGranule = 16;

enum class MemoryUse {
  operand,      // Where Heaps puts it. The only use that counts against the limits.
  bookkeeping,  // In the same places.
  upload,       // Mapped and coherent.
  download,     // Mapped, coherent, and cached where the device has such memory.
};

// The memory of one device. Safe from many threads.
class Allocator {
 public:
  Allocator(std::shared_ptr<const LogicalDevice> device, const DeviceFacts& facts);
  ~Allocator();
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  void set_limits(const MemoryLimits& limits);
  [[nodiscard]] MemoryLimits limits() const { return {allocation_limit_, total_limit_}; }
  [[nodiscard]] uint64_t allocated_bytes() const { return allocated_bytes_; }

 private:
  friend class Allocation;

  void charge(uint64_t bytes);

  std::shared_ptr<const LogicalDevice> device_;
  uint64_t max_allocation_bytes_;
  Heaps heaps_;
  PFN_vkGetBufferDeviceAddress get_address_;
  VmaAllocator_T* handle_ = nullptr;
  std::atomic<uint64_t> allocation_limit_ = 0;
  std::atomic<uint64_t> total_limit_ = 0;
  std::atomic<uint64_t> allocated_bytes_ = 0;
};

// A VkBuffer with its memory.
class Allocation {
 public:
  Allocation(std::shared_ptr<Allocator> allocator, uint64_t bytes, MemoryUse use);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  [[nodiscard]] VkBuffer handle() const { return buffer_; }
  [[nodiscard]] uint64_t address() const { return address_; }  // Staging memory has none.
  // Empty unless it is staging memory, or an integrated GPU's memory that the host can reach.
  [[nodiscard]] std::span<std::byte> mapped() const { return mapped_; }
  // Otherwise the host reads it very slowly.
  [[nodiscard]] bool is_cached() const { return is_cached_; }

 private:
  std::shared_ptr<Allocator> allocator_;
  uint64_t charged_bytes_ = 0;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VmaAllocation_T* memory_ = nullptr;
  uint64_t address_ = 0;
  std::span<std::byte> mapped_;
  bool is_cached_ = false;
};

// The size that a buffer of `bytes` really has, and that counts against the limits.
uint64_t allocation_bytes(uint64_t bytes);

}  // namespace anygemm::host
