// Moves bytes to, from and within one device. Every call appears to be complete when it returns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "backend/ggml/backend/vulkan.h"

namespace anygemm::plugin {

class Transfers {
 public:
  Transfers(Device& device, const Vulkan& vulkan) : device_(device), vulkan_(vulkan) {}

  void upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source);
  void download(const Buffer& buffer, uint64_t offset, std::span<std::byte> target);
  void fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint8_t value);
  void copy(const Buffer& source, uint64_t source_offset, const Buffer& target, uint64_t target_offset,
            uint64_t bytes);

  // A token's inputs are a few small tensors, and a submission for each would cost more than they do. So they
  // wait here, for the graph's first submission or until another transfer could see them.
  void record_waiting(VkCommandBuffer commands) const;
  void forget_waiting() { waiting_.clear(); }
  void flush();

  // Host memory that the device reads and writes itself, which spares the logits a copy through staging.
  std::byte* pin(uint64_t bytes);
  void unpin(const std::byte* memory) noexcept;

 private:
  struct Update {
    VkBuffer buffer;
    uint64_t offset;
    std::vector<std::byte> bytes;
  };
  struct Pinned {
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    uint64_t bytes = 0;
  };
  struct Place {
    VkBuffer buffer = VK_NULL_HANDLE;
    uint64_t offset = 0;
  };

  // Has no buffer unless all the bytes are pinned.
  [[nodiscard]] Place place_of(std::span<const std::byte> host) const;
  [[nodiscard]] uint32_t host_memory_type(uint32_t allowed) const;
  void copy(Place source, Place target, uint64_t bytes);
  void release(const Pinned& pinned) const noexcept;

  Device& device_;
  const Vulkan& vulkan_;
  std::vector<Update> waiting_;
  std::map<const std::byte*, Pinned> pinned_;
};

}  // namespace anygemm::plugin
