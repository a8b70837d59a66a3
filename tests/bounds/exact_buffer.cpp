#include "tests/bounds/exact_buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "host/core/arithmetic.h"

namespace anygemm::test {

using namespace host;

ExactBuffer::ExactBuffer(Device& device, uint64_t bytes, uint64_t skew) : device_(device.handles().device) {
  constexpr uint64_t kMargin = 65536;  // Whole pages.
  constexpr uint64_t kBindingAlignment = 64;
  // A software driver has one type of memory, which the host can map.
  constexpr uint32_t kMemoryType = 0;
  const EntryPoints<VkDevice> calls = entry_points(device.handles().physical_device, device_);
  const VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = round_up(skew + bytes, 4),
                                  .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  buffer_ = ANYGEMM_CREATE(calls, device_, Buffer, buffer);
  const uint64_t end = kMargin + round_up(buffer.size, kMargin);
  const uint64_t start = end - round_up(buffer.size, kBindingAlignment);

  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo memory{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = &flags,
                                    .allocationSize = end + kMargin,
                                    .memoryTypeIndex = kMemoryType};
  free_memory_ = ANYGEMM_FIND(calls, vkFreeMemory);
  check(ANYGEMM_FIND(calls, vkAllocateMemory)(device_, &memory, nullptr, &memory_), "vkAllocateMemory");
  check(ANYGEMM_FIND(calls, vkBindBufferMemory)(device_, buffer_.get(), memory_, start),
        "vkBindBufferMemory");
  void* mapped = nullptr;
  check(ANYGEMM_FIND(calls, vkMapMemory)(device_, memory_, 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
  const std::span whole(static_cast<std::byte*>(mapped), memory.allocationSize);
  std::ranges::fill(whole, std::byte{0xff});
  contents_ = whole.subspan(start + skew, bytes);
  upper_margin_ = whole.subspan(end);

  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = buffer_.get()};
  address_ = ANYGEMM_FIND(calls, vkGetBufferDeviceAddress)(device_, &info) + skew;
}

void ExactBuffer::protect_next_page() {
  if (mprotect(upper_margin_.data(), upper_margin_.size(), PROT_NONE) != 0)
    throw std::system_error(errno, std::generic_category(), "mprotect");
}

ExactBuffer::~ExactBuffer() {
  mprotect(upper_margin_.data(), upper_margin_.size(), PROT_READ | PROT_WRITE);
  buffer_ = {};
  free_memory_(device_, memory_, nullptr);
}

}  // namespace anygemm::test
