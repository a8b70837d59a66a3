#include "host/runtime/transfers.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "host/error.h"
#include "host/plan/arithmetic.h"
#include "host/runtime/calls.h"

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
  for (uint64_t position = 0; position < bytes; position += kStagingBytes) {
    const uint64_t size = std::min(bytes - position, kStagingBytes);
    if (upload_bytes_used_ + size > kStagingBytes) {
      queue_.wait(lock, uploads_.at(1 - current_upload_).last_use);
      current_upload_ = 1 - current_upload_;
      upload_bytes_used_ = 0;
    }
    Staging& staging = uploads_.at(current_upload_);
    const Allocation& memory = memory_of(staging, MemoryUse::upload);
    produce(position, memory.mapped().subspan(upload_bytes_used_, size));
    // Counted first: a copy that fails may already have submitted a part of itself.
    const uint64_t start = upload_bytes_used_;
    upload_bytes_used_ += round_up(size, kAllocationGranule);
    copy(lock, "upload", memory.handle(), buffer.handle(),
         {.srcOffset = start, .dstOffset = offset + position, .size = size}, staging);
  }
}

void Transfers::download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume) {
  check_range(buffer, offset, bytes);
  const Queue::Lock lock(queue_);
  const uint64_t parts = divide_up(bytes, kStagingBytes);
  const auto size_of = [&](uint64_t part) { return std::min(bytes - part * kStagingBytes, kStagingBytes); };
  const auto request = [&](uint64_t part) {
    Staging& staging = downloads_.at(part % 2);
    copy(lock, "download", buffer.handle(), memory_of(staging, MemoryUse::download).handle(),
         {.srcOffset = offset + part * kStagingBytes, .size = size_of(part)}, staging);
  };
  if (parts == 0) {
    queue_.wait_for_all(lock);
    return;
  }
  request(0);
  for (uint64_t part = 0; part < parts; ++part) {
    if (part + 1 < parts) request(part + 1);
    Staging& staging = downloads_.at(part % 2);
    queue_.wait(lock, staging.last_use);
    consume(part * kStagingBytes, memory_of(staging, MemoryUse::download).mapped().first(size_of(part)));
  }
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

const Allocation& Transfers::memory_of(Staging& staging, MemoryUse use) {
  return staging.memory ? *staging.memory : staging.memory.emplace(allocator_, kStagingBytes, use);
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
