#include "backend/ggml/backend/transfers.h"

#include <algorithm>
#include <utility>

namespace anygemm::plugin {
namespace {

constexpr uint64_t kWordBytes = 4;
constexpr uint64_t kMostUpdateBytes = 65536;  // Vulkan's limit.
constexpr size_t kMostWaiting = 16;

double bus_seconds(uint64_t bytes) { return static_cast<double>(bytes) / kSlowBusBytesPerSecond; }

}  // namespace

void Transfers::upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source) {
  begin_upload(buffer, offset, source, {});
  finish_uploads();
}

void Transfers::begin_upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source,
                             std::span<const std::byte> whole) {
  if (source.empty()) return;
  if (source.size() <= kMostUpdateBytes && (offset | source.size()) % kWordBytes == 0) {
    const auto collides = [&](const Update& update) {
      return update.buffer == buffer.handle() && update.offset < offset + source.size() &&
             offset < update.offset + update.bytes.size();
    };
    if (waiting_.size() == kMostWaiting || std::ranges::any_of(waiting_, collides)) flush();
    submit_copies();
    waiting_.push_back({buffer.handle(), offset, {source.begin(), source.end()}});
    return;
  }
  Place place = place_of(source);
  if (place.buffer == VK_NULL_HANDLE) {
    flush();
    // The library then writes straight to the buffer.
    if (is_integrated_) device_.wait();
    device_.upload(buffer, offset, source.data(), source.size());
    return;
  }
  VkBuffer pinned = place.buffer;
  if (const Place start = place_of(whole); start.buffer == pinned) {
    const uint64_t within = place.offset - start.offset;
    place = prefetcher_.source_of({start, whole.size(), whole.data()}, source.size());
    place.offset += within;
  }
  reads_host_ = reads_host_ || place.buffer == pinned;
  begin_copy(place, {buffer.handle(), offset}, source.size());
}

void Transfers::finish_uploads() {
  if (!std::exchange(reads_host_, false)) return;
  submit_copies();
  device_.wait();
}

void Transfers::download(const Buffer& buffer, uint64_t offset, std::span<std::byte> target) {
  if (const Place place = place_of(target); place.buffer != VK_NULL_HANDLE) {
    begin_copy({buffer.handle(), offset}, place, target.size());
    flush();
    device_.wait();
  } else {
    flush();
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
  const uint64_t most = bytes_per_submission(device_);
  for (uint64_t position = head; position < bytes - tail; position += most) {
    const uint64_t part = std::min(most, bytes - tail - position);
    const auto record = [&](VkCommandBuffer commands) {
      vulkan_.vkCmdFillBuffer(commands, buffer.handle(), offset + position, part, value * 0x01010101U);
    };
    device_.submit(record, bus_seconds(part));
  }
}

void Transfers::copy(const Buffer& source, uint64_t source_offset, const Buffer& target,
                     uint64_t target_offset, uint64_t bytes) {
  flush();
  begin_copy({source.handle(), source_offset}, {target.handle(), target_offset}, bytes);
  flush();
}

void Transfers::begin_copy(Place source, Place target, uint64_t bytes) {
  const bool continues = !copies_.regions.empty() && copies_.source == source.buffer &&
                         copies_.target == target.buffer &&
                         copies_.regions.back().dstOffset + copies_.regions.back().size <= target.offset;
  if (!continues) flush();
  const uint64_t most = bytes_per_submission(device_);
  for (uint64_t position = 0; position < bytes; position += most) {
    const uint64_t part = std::min(most, bytes - position);
    if (copies_.bytes + part > most) submit_copies();
    copies_.source = source.buffer;
    copies_.target = target.buffer;
    copies_.regions.push_back({source.offset + position, target.offset + position, part});
    copies_.bytes += part;
  }
}

void Transfers::submit_copies() {
  if (copies_.regions.empty()) return;
  const Copies copies = std::exchange(copies_, {});
  const auto record = [&](VkCommandBuffer commands) {
    vulkan_.vkCmdCopyBuffer(commands, copies.source, copies.target,
                            static_cast<uint32_t>(copies.regions.size()), copies.regions.data());
  };
  device_.submit(record, bus_seconds(copies.bytes));
}

void Transfers::record_waiting(VkCommandBuffer commands) const {
  if (waiting_.empty()) return;
  for (const Update& update : waiting_)
    vulkan_.vkCmdUpdateBuffer(commands, update.buffer, update.offset, update.bytes.size(),
                              update.bytes.data());
  vulkan_.barrier_after(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT);
}

void Transfers::flush() {
  submit_copies();
  if (waiting_.empty()) return;
  device_.submit([&](VkCommandBuffer commands) { record_waiting(commands); }, 0);
  forget_waiting();
}

void Transfers::before_graph(const std::function<uint64_t()>& free_bytes) {
  submit_copies();
  const std::optional<HostWeights> next = prefetcher_.due();
  if (!next) return;
  device_.wait();
  prefetcher_.start(*next, free_bytes);
}

void Transfers::stop_prefetching() {
  if (!prefetcher_.has_memory()) return;
  flush();
  device_.wait();
  prefetcher_.reset();
}

Place Transfers::place_of(std::span<const std::byte> host) const {
  auto found = pinned_.upper_bound(host.data());
  if (host.empty() || found == pinned_.begin()) return {};
  --found;
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(host.data()) - reinterpret_cast<uintptr_t>(found->first);
  return offset + host.size() <= found->second->bytes() ? Place{found->second->handle(), offset} : Place{};
}

std::byte* Transfers::pin(uint64_t bytes) {
  if (bytes > device_.info().max_buffer_bytes)
    throw Error(ANYGEMM_OUT_OF_MEMORY,
                "a pinned host buffer of this size exceeds the device's largest allocation");
  auto buffer = std::make_unique<RawBuffer>(vulkan_, bytes, RawBuffer::Side::host);
  std::byte* memory = buffer->mapped();
  pinned_.emplace(memory, std::move(buffer));
  return memory;
}

void Transfers::unpin(const std::byte* memory) noexcept {
  const auto entry = pinned_.extract(memory);
  if (entry && anygemm_wait(device_.get(), nullptr) == ANYGEMM_TIMEOUT) entry.mapped()->abandon();
  prefetcher_.reset();
}

}  // namespace anygemm::plugin
