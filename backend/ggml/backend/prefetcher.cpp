#include "backend/ggml/backend/prefetcher.h"

#include <algorithm>

namespace anygemm::plugin {
namespace {

// Smaller tensors take less time than a submission.
constexpr uint64_t kLeastBytes = uint64_t{1} << 20U;
// The scheduler sends only the experts that a batch uses. Below this share, fetching all would cost more than
// it hides.
constexpr double kLeastUsedShare = 0.7;
// Scratch memory may still have to grow.
constexpr uint64_t kSpareBytes = uint64_t{256} << 20U;
constexpr double kPatienceSeconds = 60;

}  // namespace

// An integrated GPU has no bus to hide.
Prefetcher::Prefetcher(Device& device, const Vulkan& vulkan)
    : device_(device),
      vulkan_(vulkan),
      is_enabled_(vulkan.transfer_queue != nullptr && device.info().kind != ANYGEMM_DEVICE_INTEGRATED) {}

Prefetcher::~Prefetcher() {
  reset();
  if (is_in_flight_) return;
  vulkan_.vkDestroyCommandPool(vulkan_.device, pool_, nullptr);
  vulkan_.vkDestroyFence(vulkan_.device, fence_, nullptr);
}

Place Prefetcher::source_of(const HostWeights& weights, uint64_t bytes) {
  if (!is_enabled_ || weights.bytes < kLeastBytes) return weights.place;
  if (weights.data != last_.data) {
    const bool starts_pass = seen_.contains(weights.data);
    if (starts_pass) seen_.clear();
    if (starts_pass) successors_.erase(last_.data);
    if (!seen_.empty()) successors_[last_.data] = weights;
    seen_.insert(weights.data);
    last_ = weights;
    last_uploaded_ = 0;
  }
  last_uploaded_ += bytes;
  if (held_ != weights.data || held_bytes_ != weights.bytes || !buffer_) {
    discard();
    return weights.place;
  }
  wait();
  served_bytes_ += bytes;
  return {buffer_->handle(), 0};
}

std::optional<HostWeights> Prefetcher::due() const {
  const auto next = successors_.find(last_.data);
  const bool pays = static_cast<double>(last_uploaded_) >= kLeastUsedShare * static_cast<double>(last_.bytes);
  return next != successors_.end() && pays ? std::optional(next->second) : std::nullopt;
}

void Prefetcher::start(const HostWeights& weights, const std::function<uint64_t()>& free_bytes) {
  last_uploaded_ = 0;
  discard();
  wait();
  if (!buffer_ || buffer_->bytes() < weights.bytes) {
    buffer_.reset();
    if (free_bytes() < weights.bytes + kSpareBytes) return;
    try {
      buffer_.emplace(vulkan_, weights.bytes, RawBuffer::Side::device);
    } catch (const Error& error) {
      if (error.status() != ANYGEMM_OUT_OF_MEMORY) throw;
      return;
    }
  }
  submit(weights);
  held_ = weights.data;
  held_bytes_ = weights.bytes;
}

void Prefetcher::submit(const HostWeights& weights) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = vulkan_.transfer_queue_family};
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  if (pool_ == VK_NULL_HANDLE)
    check(vulkan_.vkCreateCommandPool(vulkan_.device, &pool, nullptr, &pool_), "vkCreateCommandPool");
  if (fence_ == VK_NULL_HANDLE)
    check(vulkan_.vkCreateFence(vulkan_.device, &fence, nullptr, &fence_), "vkCreateFence");
  check(vulkan_.vkResetCommandPool(vulkan_.device, pool_, 0), "vkResetCommandPool");
  check(vulkan_.vkResetFences(vulkan_.device, 1, &fence_), "vkResetFences");

  const uint64_t most = bytes_per_submission(device_);
  const uint64_t parts = (weights.bytes + most - 1) / most;
  const VkCommandBufferAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
  while (commands_.size() < parts) {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(vulkan_.vkAllocateCommandBuffers(vulkan_.device, &allocation, &commands),
          "vkAllocateCommandBuffers");
    commands_.push_back(commands);
  }
  std::vector<VkSubmitInfo> submissions;
  for (uint64_t part = 0; part < parts; ++part) {
    const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    const VkBufferCopy region{weights.place.offset + part * most, part * most,
                              std::min(most, weights.bytes - part * most)};
    check(vulkan_.vkBeginCommandBuffer(commands_[part], &begin), "vkBeginCommandBuffer");
    vulkan_.vkCmdCopyBuffer(commands_[part], weights.place.buffer, buffer_.value().handle(), 1, &region);
    check(vulkan_.vkEndCommandBuffer(commands_[part]), "vkEndCommandBuffer");
    submissions.push_back({.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands_[part]});
  }
  check(
      vulkan_.vkQueueSubmit(vulkan_.transfer_queue, static_cast<uint32_t>(parts), submissions.data(), fence_),
      "vkQueueSubmit");
  is_in_flight_ = true;
}

void Prefetcher::wait() {
  if (!is_in_flight_) return;
  const double seconds = kPatienceSeconds + static_cast<double>(held_bytes_) / kSlowBusBytesPerSecond;
  const VkResult result =
      vulkan_.vkWaitForFences(vulkan_.device, 1, &fence_, VK_TRUE, static_cast<uint64_t>(seconds * 1e9));
  if (result == VK_TIMEOUT) throw Error(ANYGEMM_TIMEOUT, "the device did not finish an upload of weights");
  is_in_flight_ = false;
  check(result, "vkWaitForFences");
}

void Prefetcher::reset() noexcept {
  try {
    wait();
  } catch (const Error&) {
    if (is_in_flight_ && buffer_) buffer_->abandon();
  }
  buffer_.reset();
  discard();
  successors_.clear();
  seen_.clear();
  last_ = {};
}

}  // namespace anygemm::plugin
