#include "host/runtime/queue.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

namespace anygemm::host {
namespace {

// Each slot's mark has a cache line to itself.
constexpr uint64_t kMarkSpacing = 256;
// One submission runs while the next waits, so the device never idles. i915 counts its watchdog from
// queueing.
constexpr double kBudgetsInFlight = 2;
constexpr double kLongestWaitSeconds = 1e9;  // Keeps nanoseconds within 64 bits.

constexpr VkPipelineStageFlags kAllStages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkMemoryBarrier kFullBarrier{
    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
    .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
    .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
constexpr VkMemoryBarrier kHostBarrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                       .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                       .dstAccessMask = VK_ACCESS_HOST_READ_BIT};

// Far from the values of neighbouring tickets, so that a stale mark is not mistaken for a fresh one.
uint32_t first_mark_of(Ticket ticket) { return static_cast<uint32_t>(ticket) * 0x9E3779B1U; }

}  // namespace

Queue::Lock::Lock(Queue& queue) : queue_(queue) {
  if (queue.holder_ == std::this_thread::get_id()) {
    throw Error(Failure::invalid_argument,
                "a callback must not submit to, or wait for, the device that runs it");
  }
  queue.mutex_.lock();
  queue.holder_ = std::this_thread::get_id();
}

Queue::Lock::~Lock() {
  queue_.holder_ = std::thread::id();
  queue_.mutex_.unlock();
}

Queue::Queue(std::shared_ptr<const LogicalDevice> device, const std::shared_ptr<Allocator>& allocator,
             const DeviceOptions& options)
    : device_(std::move(device)),
      budget_seconds_(options.submission_seconds),
      timeout_seconds_(options.timeout_seconds),
      calls_{.reset_pool = ANYGEMM_FIND(device_->calls(), vkResetCommandPool),
             .begin = ANYGEMM_FIND(device_->calls(), vkBeginCommandBuffer),
             .end = ANYGEMM_FIND(device_->calls(), vkEndCommandBuffer),
             .barrier = ANYGEMM_FIND(device_->calls(), vkCmdPipelineBarrier),
             .fill = ANYGEMM_FIND(device_->calls(), vkCmdFillBuffer),
             .copy = ANYGEMM_FIND(device_->calls(), vkCmdCopyBuffer),
             .reset_queries = ANYGEMM_FIND(device_->calls(), vkCmdResetQueryPool),
             .write_timestamp = ANYGEMM_FIND(device_->calls(), vkCmdWriteTimestamp),
             .read_queries = ANYGEMM_FIND(device_->calls(), vkGetQueryPoolResults),
             .reset_fences = ANYGEMM_FIND(device_->calls(), vkResetFences),
             .wait_for_fences = ANYGEMM_FIND(device_->calls(), vkWaitForFences),
             .submit = ANYGEMM_FIND(device_->calls(), vkQueueSubmit)},
      marks_(allocator, kMaxInFlight * kMarkSpacing, MemoryUse::bookkeeping),
      marks_read_back_(allocator, kMaxInFlight * kMarkSpacing, MemoryUse::download) {
  const EntryPoints<VkDevice> calls = device_->calls();
  VkDevice handle = device_->handle();
  const QueueFamily& family = device_->queue_family();
  ANYGEMM_FIND(calls, vkGetDeviceQueue)(handle, family.index, 0, &handle_);

  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = family.index};
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  const VkQueryPoolCreateInfo timestamps{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = 2};
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_.at(index);
    slot.mark_offset = index * kMarkSpacing;
    slot.pool = ANYGEMM_CREATE(calls, handle, CommandPool, pool);
    slot.fence = ANYGEMM_CREATE(calls, handle, Fence, fence);
    if (family.timestamp_bits != 0) slot.timestamps = ANYGEMM_CREATE(calls, handle, QueryPool, timestamps);
    const VkCommandBufferAllocateInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               .commandPool = slot.pool.get(),
                                               .commandBufferCount = 1};
    check(ANYGEMM_FIND(calls, vkAllocateCommandBuffers)(handle, &commands, &slot.commands),
          "vkAllocateCommandBuffers");
  }
}

Ticket Queue::submit(const Lock& /*lock*/, Submission submission) {
  if (failure_) throw Error(*failure_);
  make_room(submission.estimated_seconds);

  const Ticket ticket = submitted_ + 1;
  Slot& slot = slot_of(ticket);
  slot.expected_mark = first_mark_of(ticket) + submission.workgroups;
  const uint32_t wrong_mark = ~slot.expected_mark;
  std::memcpy(&marks_read_back_.mapped()[slot.mark_offset], &wrong_mark, sizeof wrong_mark);

  begun_ = ticket;
  try {
    record(slot, submission, first_mark_of(ticket));
    VkFence fence = slot.fence.get();
    check_call(calls_.reset_fences(device_->handle(), 1, &fence), "vkResetFences");
    const VkSubmitInfo info{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &slot.commands};
    slot.submitted_at = Clock::now();
    check_call(calls_.submit(handle_, 1, &info, fence), "vkQueueSubmit");
  } catch (...) {
    begun_ = ticket - 1;
    throw;
  }
  slot.estimated_seconds = submission.estimated_seconds;
  slot.on_complete = std::move(submission.on_complete);
  submitted_ = ticket;
  most_in_flight_ = std::max<uint64_t>(most_in_flight_, ticket - completed_);
  return ticket;
}

void Queue::make_room(double seconds) {
  while (completed_ != submitted_) {
    double in_flight = seconds;
    for (Ticket ticket = completed_ + 1; ticket <= submitted_; ++ticket) {
      in_flight += slot_of(ticket).estimated_seconds;
    }
    const bool full =
        submitted_ - completed_ == kMaxInFlight || in_flight > kBudgetsInFlight * budget_seconds_;
    if (!full && wait_for_fence(slot_of(completed_ + 1), 0) == VK_TIMEOUT) return;
    complete_oldest();
  }
}

void Queue::record(Slot& slot, const Submission& submission, uint32_t first_mark) {
  VkCommandBuffer commands = slot.commands;
  VkQueryPool timestamps = slot.timestamps.get();
  const auto barrier = [&](VkPipelineStageFlags before, const VkMemoryBarrier& memory) {
    calls_.barrier(commands, kAllStages, before, 0, 1, &memory, 0, nullptr, 0, nullptr);
  };
  const auto write_timestamp = [&](uint32_t query) {
    if (timestamps == VK_NULL_HANDLE) return;
    calls_.write_timestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, query);
  };

  check_call(calls_.reset_pool(device_->handle(), slot.pool.get(), 0), "vkResetCommandPool");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check_call(calls_.begin(commands, &begin), "vkBeginCommandBuffer");
  if (timestamps != VK_NULL_HANDLE) calls_.reset_queries(commands, timestamps, 0, 2);
  calls_.fill(commands, marks_.handle(), slot.mark_offset, sizeof first_mark, first_mark);
  barrier(kAllStages, kFullBarrier);
  write_timestamp(0);
  submission.record(commands, {.address = marks_.address() + slot.mark_offset, .bytes = sizeof first_mark});
  write_timestamp(1);
  barrier(kAllStages, kFullBarrier);
  const VkBufferCopy mark{
      .srcOffset = slot.mark_offset, .dstOffset = slot.mark_offset, .size = sizeof first_mark};
  calls_.copy(commands, marks_.handle(), marks_read_back_.handle(), 1, &mark);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, kHostBarrier);
  check_call(calls_.end(commands), "vkEndCommandBuffer");
}

void Queue::wait(const Lock& /*lock*/, Ticket ticket) {
  if (failure_) throw Error(*failure_);
  while (completed_ < ticket) complete_oldest();
}

void Queue::wait_for_all(const Lock& lock) {
  wait(lock, submitted_);
  // The next ticket covers what was discarded during a recording that failed.
  free_discarded(submitted_ + 1);
}

VkResult Queue::wait_for_fence(const Slot& slot, double seconds) const {
  VkFence fence = slot.fence.get();
  const auto nanoseconds = static_cast<uint64_t>(std::min(seconds, kLongestWaitSeconds) * 1e9);
  return calls_.wait_for_fences(device_->handle(), 1, &fence, VK_TRUE, nanoseconds);
}

void Queue::complete_oldest() {
  Slot& slot = slot_of(completed_ + 1);
  const double patience = slot.estimated_seconds + timeout_seconds_;
  const VkResult result = wait_for_fence(slot, patience);
  if (result == VK_TIMEOUT) {
    fail(Error(Failure::timeout, "the device did not finish a submission within " +
                                     std::to_string(static_cast<uint64_t>(patience * 1e3)) + " ms"));
  }
  check_call(result, "vkWaitForFences");

  uint32_t mark = 0;
  std::memcpy(&mark, &marks_read_back_.mapped()[slot.mark_offset], sizeof mark);
  if (mark != slot.expected_mark) {
    fail(Error(
        Failure::device_lost,
        "the driver reported success for work that did not all run; a watchdog may have reset the device"));
  }
  const double seconds = measure(slot);
  longest_submission_ = std::max<double>(longest_submission_, seconds);
  free_discarded(++completed_);
  if (const auto on_complete = std::exchange(slot.on_complete, nullptr)) on_complete(seconds);
}

double Queue::measure(const Slot& slot) {
  const Clock::time_point start = std::max(slot.submitted_at, last_completion_);
  last_completion_ = Clock::now();
  if (slot.timestamps.get() != VK_NULL_HANDLE) {
    std::array<uint64_t, 2> ticks{};
    const VkResult result = calls_.read_queries(device_->handle(), slot.timestamps.get(), 0, 2, sizeof ticks,
                                                ticks.data(), sizeof ticks[0], VK_QUERY_RESULT_64_BIT);
    check_call(result, "vkGetQueryPoolResults");
    if (result == VK_SUCCESS) {
      const uint64_t valid = ~uint64_t{0} >> (64 - device_->queue_family().timestamp_bits);
      const double period = device_->adapter().properties().limits.timestampPeriod;
      return static_cast<double>((ticks[1] - ticks[0]) & valid) * period * 1e-9;
    }
  }
  // The host's clock can only overstate, which errs on the side of short submissions.
  return std::chrono::duration<double>(last_completion_ - start).count();
}

void Queue::free_after_use(std::shared_ptr<Allocation> allocation) noexcept {
  const std::scoped_lock lock(discarded_mutex_);
  const Ticket last_use = begun_;
  if (last_use > completed_) discarded_.push_back({last_use, std::move(allocation)});
}

void Queue::free_discarded(Ticket through) {
  const std::scoped_lock lock(discarded_mutex_);
  std::erase_if(discarded_, [&](const Discarded& entry) { return entry.last_use <= through; });
}

bool Queue::drain() noexcept {
  const bool timed_out = failure_ && failure_->failure() == Failure::timeout;
  for (Ticket ticket = completed_ + 1; ticket <= submitted_; ++ticket) {
    const Slot& slot = slot_of(ticket);
    const VkResult result = wait_for_fence(slot, timed_out ? 0 : slot.estimated_seconds + timeout_seconds_);
    // A lost device has stopped, and its objects may be destroyed.
    if (result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST) return false;
  }
  return true;
}

void Queue::check_call(VkResult result, const char* call) {
  if (result == VK_ERROR_DEVICE_LOST) fail(error_from(result, call));
  check(result, call);
}

void Queue::fail(const Error& error) {
  failure_ = error;
  throw Error(error);
}

}  // namespace anygemm::host
