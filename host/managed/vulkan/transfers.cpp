#include "host/managed/vulkan/transfers.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr double kSlowBusBytesPerSecond = 2e9;
constexpr uint64_t kLeastBytesPerSubmission = uint64_t{64} << 10U;
constexpr uint64_t kMostBytesPerSubmission = uint64_t{64} << 20U;
constexpr uint64_t kWordBytes = sizeof(uint32_t);

double transfer_seconds(uint64_t bytes) { return static_cast<double>(bytes) / kSlowBusBytesPerSecond; }

// Whole words that fit the time budget on a slow bus.
uint64_t bytes_per_submission(const Queue& queue) {
  const double bytes = std::min(queue.limits().submission_seconds * kSlowBusBytesPerSecond,
                                static_cast<double>(kMostBytesPerSubmission));
  return std::max(std::bit_floor(static_cast<uint64_t>(bytes)), kLeastBytesPerSubmission);
}

}  // namespace

Transfers::Transfers(const LogicalDevice& device, std::shared_ptr<Allocator> allocator, Queue& queue)
    : allocator_(std::move(allocator)),
      queue_(queue),
      copy_(ANYGEMM_FIND(device.calls(), vkCmdCopyBuffer)),
      fill_(ANYGEMM_FIND(device.calls(), vkCmdFillBuffer)) {}

void Transfers::upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce) {
  check_range(buffer, offset, bytes);
  const Queue::Lock lock(queue_);
  // Work in flight may still use the old bytes, and waiting for it would keep the host from running ahead.
  if (const std::span<std::byte> mapped = buffer.allocation()->mapped();
      !mapped.empty() && queue_.is_idle(lock)) {
    for (uint64_t position = 0; position < bytes; position += kBulkBytes)
      produce(position, mapped.subspan(offset + position, std::min(bytes - position, kBulkBytes)));
    return;
  }
  Ring& ring = bytes >= kBulkBytes ? bulk_uploads_ : uploads_;
  for (uint64_t position = 0; position < bytes; position += ring.part_bytes) {
    const uint64_t size = std::min(bytes - position, ring.part_bytes);
    if (ring.bytes_used + size > ring.part_bytes) {
      const size_t next = (ring.current + 1) % ring.length;
      queue_.wait(lock, ring.parts.at(next).last_use);
      ring.current = next;
      ring.bytes_used = 0;
    }
    Staging& staging = ring.parts.at(ring.current);
    const Allocation& memory = memory_of(staging, ring.part_bytes, MemoryUse::upload);
    produce(position, memory.mapped().subspan(ring.bytes_used, size));
    // Counted first: a copy that fails may already have submitted a part of itself.
    const uint64_t start = ring.bytes_used;
    ring.bytes_used += round_up(size, kAllocationGranule);
    copy(lock, "upload", memory.handle(), buffer.handle(),
         {.srcOffset = start, .dstOffset = offset + position, .size = size}, staging);
  }
}

void Transfers::download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume) {
  check_range(buffer, offset, bytes);
  const Queue::Lock lock(queue_);
  if (buffer.allocation()->is_cached()) {
    queue_.wait_for_all(lock);
    for (uint64_t position = 0; position < bytes; position += kBulkBytes)
      consume(position, buffer.allocation()->mapped().subspan(offset + position,
                                                              std::min(bytes - position, kBulkBytes)));
    return;
  }
  Ring& ring = bytes > kBulkBytes ? bulk_downloads_ : downloads_;
  const uint64_t parts = divide_up(bytes, ring.part_bytes);
  const auto size_of = [&](uint64_t part) {
    return std::min(bytes - part * ring.part_bytes, ring.part_bytes);
  };
  const auto staging_of = [&](uint64_t part) -> Staging& { return ring.parts.at(part % ring.length); };
  const auto memory = [&](uint64_t part) -> const Allocation& {
    return memory_of(staging_of(part), ring.part_bytes, MemoryUse::download);
  };
  const auto request = [&](uint64_t part) {
    copy(lock, "download", buffer.handle(), memory(part).handle(),
         {.srcOffset = offset + part * ring.part_bytes, .size = size_of(part)}, staging_of(part));
  };
  if (parts == 0) {
    queue_.wait_for_all(lock);
    return;
  }
  request(0);
  for (uint64_t part = 0; part < parts; ++part) {
    if (part + 1 < parts) request(part + 1);
    queue_.wait(lock, staging_of(part).last_use);
    consume(part * ring.part_bytes, memory(part).mapped().first(size_of(part)));
  }
}

DeferredDownload Transfers::begin_download(const Buffer& buffer, uint64_t bytes) {
  check_range(buffer, 0, bytes);
  if (bytes > kMostDeferredBytes)
    throw Error(Failure::invalid_argument, "a download of " + to_string(bytes) + " bytes cannot be deferred");
  const Queue::Lock lock(queue_);
  const auto unused = std::ranges::find_if(
      deferred_, [](const DeferredStaging& reservation) { return !reservation.is_in_use; });
  DeferredStaging& slot = unused != deferred_.end() ? *unused : deferred_.emplace_back();
  slot.is_in_use = true;
  // The memory stays ours, so a copy that is never collected does no harm: the next is queued behind it.
  const std::shared_ptr<DeferredStaging> reservation(
      &slot, [](DeferredStaging* returned) { returned->is_in_use = false; });
  const Allocation& memory = memory_of(slot.staging, kMostDeferredBytes, MemoryUse::download);
  copy(lock, "download", buffer.handle(), memory.handle(), {.size = bytes}, slot.staging);
  return [this, reservation, part = memory.mapped().first(bytes)](const Consumer& consume) {
    queue_.wait(Queue::Lock(queue_), reservation->staging.last_use);
    consume(0, part);
  };
}

void Transfers::fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word) {
  check_range(buffer, offset, bytes);
  if (offset % kWordBytes != 0 || (bytes % kWordBytes != 0 && offset + bytes != buffer.bytes())) {
    throw Error(Failure::invalid_argument, "a fill of " + to_string(bytes) + " bytes at offset " +
                                               to_string(offset) + " does not cover whole 4-byte words");
  }
  const uint64_t padded = round_up(bytes, kWordBytes);  // The allocation is padded further still.
  const Queue::Lock lock(queue_);
  const uint64_t most = bytes_per_submission(queue_);
  for (uint64_t position = 0; position < padded; position += most) {
    const uint64_t size = std::min(padded - position, most);
    const auto record = [&](const Recording& recording) {
      fill_(recording.commands, buffer.handle(), offset + position, size, word);
    };
    queue_.submit(lock, {.name = "fill", .record = record, .estimated_seconds = transfer_seconds(size)});
  }
}

void Transfers::check_range(const Buffer& buffer, uint64_t offset, uint64_t bytes) const {
  if (!buffer.belongs_to(queue_))
    throw Error(Failure::invalid_argument, "buffer is not one of this device's");
  if (offset > buffer.bytes() || bytes > buffer.bytes() - offset) {
    throw Error(Failure::invalid_argument, "buffer is too small: it has " + to_string(buffer.bytes()) +
                                               " bytes, and " + to_string(bytes) +
                                               " were asked for at offset " + to_string(offset));
  }
}

const Allocation& Transfers::memory_of(Staging& staging, uint64_t bytes, MemoryUse use) {
  return staging.memory ? *staging.memory : staging.memory.emplace(allocator_, bytes, use);
}

void Transfers::copy(const Queue::Lock& lock, const char* name, VkBuffer from, VkBuffer to,
                     const VkBufferCopy& region, Staging& staging) {
  const uint64_t most = bytes_per_submission(queue_);
  for (uint64_t position = 0; position < region.size; position += most) {
    const VkBufferCopy part{.srcOffset = region.srcOffset + position,
                            .dstOffset = region.dstOffset + position,
                            .size = std::min(region.size - position, most)};
    const auto record = [&](const Recording& recording) { copy_(recording.commands, from, to, 1, &part); };
    staging.last_use = queue_.submit(
        lock, {.name = name, .record = record, .estimated_seconds = transfer_seconds(part.size)});
  }
}

}  // namespace anygemm::host
