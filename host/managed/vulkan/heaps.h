// Which of a device's memory holds operands. A discrete GPU keeps them in its own, since a silent move to
// system memory would put every read on the bus. All the heaps of an integrated GPU are the system's memory,
// however its driver labels them: RADV calls two thirds device-local, and AMD's Windows driver as little as
// 512 MB.
#pragma once

#include <cstdint>
#include <vector>

#include "host/device/facts.h"
#include "host/embedded/vulkan.h"

namespace anygemm::host {

class Heaps {
 public:
  Heaps(const VkPhysicalDeviceMemoryProperties& memory, DeviceKind kind)
      : memory_(memory), is_shared_(kind == DeviceKind::integrated) {}

  // Whether the host and the device have one memory.
  [[nodiscard]] bool is_shared() const { return is_shared_; }
  [[nodiscard]] uint64_t operand_bytes() const;
  // Sets of memory types, a bit for each, in the order in which an operand tries them.
  [[nodiscard]] std::vector<uint32_t> operand_types() const;
  [[nodiscard]] std::vector<VkDeviceSize> sizes() const;

 private:
  [[nodiscard]] uint32_t types_with(VkMemoryPropertyFlags flags) const;

  VkPhysicalDeviceMemoryProperties memory_;
  bool is_shared_;
};

Heaps heaps_of(const PhysicalDevice& device, DeviceKind kind);

}  // namespace anygemm::host
