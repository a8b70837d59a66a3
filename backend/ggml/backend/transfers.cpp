#include "backend/ggml/backend/transfers.h"

#include <algorithm>

namespace anygemm::plugin {
namespace {

constexpr uint64_t kWordBytes = 4;
constexpr uint64_t kMostUpdateBytes = 65536;  // Vulkan's limit.
constexpr size_t kMostWaiting = 16;
constexpr double kSlowBusBytesPerSecond = 2e9;

// Calls record(commands, position, bytes) for parts that each fit the time budget.
template <typename Record>
void submit_in_parts(Device& device, uint64_t bytes, const Record& record) {
  const double seconds = std::min(device.limits().submission_seconds / 2, 1.0);
  const uint64_t most =
      (static_cast<uint64_t>(seconds * kSlowBusBytesPerSecond) / kWordBytes + 1) * kWordBytes;
  for (uint64_t position = 0; position < bytes; position += most) {
    const uint64_t part = std::min(most, bytes - position);
    device.submit([&](VkCommandBuffer commands) { record(commands, position, part); },
                  static_cast<double>(part) / kSlowBusBytesPerSecond);
  }
}

}  // namespace

void Transfers::upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source) {
  if (source.empty()) return;
  if (source.size() <= kMostUpdateBytes && (offset | source.size()) % kWordBytes == 0) {
    const auto collides = [&](const Update& update) {
      return update.buffer == buffer.handle() && update.offset < offset + source.size() &&
             offset < update.offset + update.bytes.size();
    };
    if (waiting_.size() == kMostWaiting || std::ranges::any_of(waiting_, collides)) flush();
    waiting_.push_back({buffer.handle(), offset, {source.begin(), source.end()}});
    return;
  }
  flush();
  if (const Place place = place_of(source); place.buffer != VK_NULL_HANDLE) {
    copy(place, {buffer.handle(), offset}, source.size());
    device_.wait();
  } else {
    device_.upload(buffer, offset, source.data(), source.size());
  }
}

void Transfers::download(const Buffer& buffer, uint64_t offset, std::span<std::byte> target) {
  flush();
  if (const Place place = place_of(target); place.buffer != VK_NULL_HANDLE) {
    copy({buffer.handle(), offset}, place, target.size());
    device_.wait();
  } else {
    device_.download(buffer, offset, target.data(), target.size());
  }
}

void Transfers::fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint8_t value) {
  // Vulkan fills whole words.
  const uint64_t head = std::min(bytes, (kWordBytes - offset % kWordBytes) % kWordBytes);
  const uint64_t tail = (bytes - head) % kWordBytes;
  const std::vector<std::byte> word(kWordBytes, std::byte{value});
  upload(buffer, offset, std::span(word).first(head));
  upload(buffer, offset + bytes - tail, std::span(word).first(tail));
  flush();
  submit_in_parts(device_, bytes - head - tail,
                  [&](VkCommandBuffer commands, uint64_t position, uint64_t part) {
                    vulkan_.vkCmdFillBuffer(commands, buffer.handle(), offset + head + position, part,
                                            value * 0x01010101U);
                  });
}

void Transfers::copy(const Buffer& source, uint64_t source_offset, const Buffer& target,
                     uint64_t target_offset, uint64_t bytes) {
  flush();
  copy({source.handle(), source_offset}, {target.handle(), target_offset}, bytes);
}

void Transfers::copy(Place source, Place target, uint64_t bytes) {
  submit_in_parts(device_, bytes, [&](VkCommandBuffer commands, uint64_t position, uint64_t part) {
    const VkBufferCopy region{source.offset + position, target.offset + position, part};
    vulkan_.vkCmdCopyBuffer(commands, source.buffer, target.buffer, 1, &region);
  });
}

void Transfers::record_waiting(VkCommandBuffer commands) const {
  if (waiting_.empty()) return;
  for (const Update& update : waiting_)
    vulkan_.vkCmdUpdateBuffer(commands, update.buffer, update.offset, update.bytes.size(),
                              update.bytes.data());
  vulkan_.barrier_after(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT);
}

void Transfers::flush() {
  if (waiting_.empty()) return;
  device_.submit([&](VkCommandBuffer commands) { record_waiting(commands); }, 0);
  forget_waiting();
}

Transfers::Place Transfers::place_of(std::span<const std::byte> host) const {
  auto found = pinned_.upper_bound(host.data());
  if (found == pinned_.begin()) return {};
  --found;
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(host.data()) - reinterpret_cast<uintptr_t>(found->first);
  return offset + host.size() <= found->second.bytes ? Place{found->second.buffer, offset} : Place{};
}

// The CPU backend computes in this memory, so it must be cached.
uint32_t Transfers::host_memory_type(uint32_t allowed) const {
  constexpr VkMemoryPropertyFlags kNeeded = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                            VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  vulkan_.instance_call<PFN_vkGetPhysicalDeviceMemoryProperties>("vkGetPhysicalDeviceMemoryProperties")(
      vulkan_.physical_device, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if (((allowed >> type) & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & kNeeded) == kNeeded)
      return type;
  }
  throw Error(ANYGEMM_UNSUPPORTED, "the device cannot access any cached host memory");
}

std::byte* Transfers::pin(uint64_t bytes) {
  if (bytes > device_.info().max_buffer_bytes)
    throw Error(ANYGEMM_OUT_OF_MEMORY,
                "a pinned host buffer of this size exceeds the device's largest allocation");
  Pinned pinned{.bytes = bytes};
  try {
    const VkBufferCreateInfo buffer{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = bytes,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    check(vulkan_.vkCreateBuffer(vulkan_.device, &buffer, nullptr, &pinned.buffer), "vkCreateBuffer");
    VkMemoryRequirements needs{};
    vulkan_.vkGetBufferMemoryRequirements(vulkan_.device, pinned.buffer, &needs);
    const VkMemoryAllocateInfo memory{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                      .allocationSize = needs.size,
                                      .memoryTypeIndex = host_memory_type(needs.memoryTypeBits)};
    check(vulkan_.vkAllocateMemory(vulkan_.device, &memory, nullptr, &pinned.memory), "vkAllocateMemory");
    check(vulkan_.vkBindBufferMemory(vulkan_.device, pinned.buffer, pinned.memory, 0), "vkBindBufferMemory");
    void* mapped = nullptr;
    check(vulkan_.vkMapMemory(vulkan_.device, pinned.memory, 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
    pinned_.emplace(static_cast<const std::byte*>(mapped), pinned);
    return static_cast<std::byte*>(mapped);
  } catch (...) {
    release(pinned);
    throw;
  }
}

void Transfers::unpin(const std::byte* memory) noexcept {
  const auto entry = pinned_.extract(memory);
  // A hung device may yet write to it.
  if (entry && anygemm_wait(device_.get(), nullptr) != ANYGEMM_TIMEOUT) release(entry.mapped());
}

void Transfers::release(const Pinned& pinned) const noexcept {
  vulkan_.vkDestroyBuffer(vulkan_.device, pinned.buffer, nullptr);
  vulkan_.vkFreeMemory(vulkan_.device, pinned.memory, nullptr);
}

}  // namespace anygemm::plugin
