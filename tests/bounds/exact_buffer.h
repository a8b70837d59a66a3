#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "host/embedded/calls.h"
#include "host/managed/device.h"

// Device memory of exactly the size of an operand, for the tests of bounds.
namespace anygemm::test {

// GPU-assisted validation knows only the bounds of VkBuffers. This one holds just the 32-bit words of an
// operand, which is all that the API promises, and has memory on both sides that belongs to no buffer. Those
// of Device::allocate are rounded up to 16 bytes, and may touch each other. For software drivers.
class ExactBuffer {
 public:
  // The operand starts `skew` bytes past a multiple of 16.
  ExactBuffer(host::Device& device, uint64_t bytes, uint64_t skew = 0);
  ~ExactBuffer();
  ExactBuffer(const ExactBuffer&) = delete;
  ExactBuffer& operator=(const ExactBuffer&) = delete;

  [[nodiscard]] host::Span span() const { return {address_, contents_.size()}; }
  // They start with every bit set.
  [[nodiscard]] std::span<std::byte> contents() const { return contents_; }

  // The layer does not see a cooperative matrix run past a buffer. After this, an access to the page that
  // starts less than 64 bytes past the end is a segmentation fault.
  void protect_next_page();

 private:
  VkDevice device_;
  PFN_vkFreeMemory free_memory_ = nullptr;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  host::Owned<VkBuffer> buffer_;
  uint64_t address_ = 0;
  std::span<std::byte> contents_;
  std::span<std::byte> upper_margin_;
};

}  // namespace anygemm::test
