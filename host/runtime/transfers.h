#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "host/runtime/buffer.h"
#include "host/runtime/device.h"
#include "host/runtime/logical_device.h"
#include "host/runtime/memory.h"
#include "host/runtime/queue.h"

namespace anygemm::host {

// Moves bytes between the host and buffers through a fixed amount of staging memory. See Device.
class Transfers {
 public:
  static constexpr uint64_t kStagingBytes = uint64_t{4} << 20U;

  Transfers(const LogicalDevice& device, std::shared_ptr<Allocator> allocator, Queue& queue);

  void upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce);
  void download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume);
  void fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word);

 private:
  struct Staging {
    std::optional<Allocation> memory;  // Made at first use.
    Ticket last_use = 0;
  };

  void check_range(const Buffer& buffer, uint64_t offset, uint64_t bytes) const;
  const Allocation& memory_of(Staging& staging, MemoryUse use);
  void copy(const Queue::Lock& lock, const char* name, VkBuffer from, VkBuffer to, const VkBufferCopy& region,
            Staging& staging);

  std::shared_ptr<Allocator> allocator_;
  Queue& queue_;
  PFN_vkCmdCopyBuffer copy_;
  PFN_vkCmdFillBuffer fill_;

  // Guarded by the queue's lock. The host works on one of a pair while the device works on the other.
  std::array<Staging, 2> uploads_;
  std::array<Staging, 2> downloads_;
  size_t current_upload_ = 0;
  uint64_t upload_bytes_used_ = 0;  // Small uploads share one staging buffer, so they need not wait.
};

}  // namespace anygemm::host
