// A buffer for copies alone, which both of the device's queues may use. The library's buffers belong to one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/ggml/backend/vulkan.h"

namespace anygemm::plugin {

class RawBuffer {
 public:
  // The CPU backend computes in host memory, so that is cached.
  enum class Side { host, device };

  RawBuffer(const Vulkan& vulkan, uint64_t bytes, Side side);
  ~RawBuffer() { release(); }
  RawBuffer(const RawBuffer&) = delete;
  RawBuffer& operator=(const RawBuffer&) = delete;

  [[nodiscard]] VkBuffer handle() const { return buffer_; }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }
  // Leaves the memory to a hung device, which may yet use it.
  void abandon() {
    buffer_ = VK_NULL_HANDLE;
    memory_ = VK_NULL_HANDLE;
  }

 private:
  [[nodiscard]] uint32_t memory_type(uint32_t allowed, Side side) const;
  void release() const noexcept;

  const Vulkan& vulkan_;
  uint64_t bytes_;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  void* mapped_ = nullptr;
};

// A position in a buffer.
struct Place {
  VkBuffer buffer = VK_NULL_HANDLE;
  uint64_t offset = 0;
};

// Copies are cut and paced as if the bus had this rate.
inline constexpr double kSlowBusBytesPerSecond = 2e9;
// The whole words that one submission may copy within the time budget.
uint64_t bytes_per_submission(const Device& device);

}  // namespace anygemm::plugin
