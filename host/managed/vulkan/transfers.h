// Moves bytes between the host and buffers through a fixed amount of staging memory, or directly where both
// sides see the buffer. Device documents the calls.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "host/managed/buffer.h"
#include "host/managed/device.h"
#include "host/managed/submission/queue.h"
#include "host/managed/vulkan/logical_device.h"
#include "host/managed/vulkan/memory.h"

namespace anygemm::host {

class Transfers {
 public:
  static constexpr uint64_t kStagingBytes = uint64_t{4} << 20U;
  // A transfer of at least this size goes in parts of this size, which are long enough for many threads to
  // copy.
  static constexpr uint64_t kBulkBytes = uint64_t{16} << 20U;
  static constexpr uint64_t kMostDeferredBytes = uint64_t{32} << 20U;

  Transfers(const LogicalDevice& device, std::shared_ptr<Allocator> allocator, Queue& queue);

  void upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce);
  void download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume);
  DeferredDownload begin_download(const Buffer& buffer, uint64_t bytes);
  void fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word);

 private:
  struct Staging {
    std::optional<Allocation> memory;  // Made at first use.
    Ticket last_use = 0;
  };

  // The host works on one part of a ring while the device works on the others.
  struct Ring {
    uint64_t part_bytes;
    size_t length;
    std::array<Staging, 3> parts{};
    size_t current = 0;
    uint64_t bytes_used = 0;  // Small uploads share a part, so they need not wait.
  };

  struct DeferredStaging {
    Staging staging;
    std::atomic<bool> is_in_use = false;
  };

  void check_range(const Buffer& buffer, uint64_t offset, uint64_t bytes) const;
  const Allocation& memory_of(Staging& staging, uint64_t bytes, MemoryUse use);
  void copy(const Queue::Lock& lock, const char* name, VkBuffer from, VkBuffer to, const VkBufferCopy& region,
            Staging& staging);

  std::shared_ptr<Allocator> allocator_;
  Queue& queue_;
  PFN_vkCmdCopyBuffer copy_;
  PFN_vkCmdFillBuffer fill_;

  // Guarded by the queue's lock.
  Ring uploads_{kStagingBytes, 2};
  Ring downloads_{kStagingBytes, 2};
  Ring bulk_uploads_{kBulkBytes, 3};  // Holds the next panel's input while this one is multiplied.
  Ring bulk_downloads_{kBulkBytes, 2};
  std::deque<DeferredStaging> deferred_;  // As many as there have been deferred downloads at one time.
};

}  // namespace anygemm::host
