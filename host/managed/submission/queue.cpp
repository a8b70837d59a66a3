#include "host/managed/submission/queue.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

namespace anygemm::host {
namespace {

// Submissions take turns with one completion counter. Each slot's copy of it has a cache line to itself.
constexpr uint64_t kMarkSpacing = 256;
// One submission runs while the next waits, so the device never idles. i915 counts its watchdog from
// queueing.
constexpr double kBudgetsInFlight = 2;
// A thread that sleeps on a fence can take 300 us to wake, which is a tenth of a token. So a short wait
// polls, but not where the CPU shares its cores or its power with the device.
constexpr std::chrono::milliseconds kLongestPoll{20};
constexpr int kDrainAttempts = 3;
constexpr double kLongestWaitSeconds = 1e9;  // Keeps nanoseconds within 64 bits.

constexpr VkPipelineStageFlags kAllStages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkMemoryBarrier kFullBarrier{
    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
    .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
    .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
constexpr VkMemoryBarrier kHostBarrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                       .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                       .dstAccessMask = VK_ACCESS_HOST_READ_BIT};

// Far from the values of neighbouring tickets, so that a stale counter is not mistaken for a fresh one.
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
             const DeviceOptions& options, const Profile& limits)
    : device_(std::move(device)),
      limits_(limits),
      timeout_seconds_(options.timeout_seconds),
      polls_(device_->adapter().properties().deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU),
      calls_{.reset_pool = ANYGEMM_FIND(device_->calls(), vkResetCommandPool),
             .begin = ANYGEMM_FIND(device_->calls(), vkBeginCommandBuffer),
             .end = ANYGEMM_FIND(device_->calls(), vkEndCommandBuffer),
             .barrier = ANYGEMM_FIND(device_->calls(), vkCmdPipelineBarrier),
             .fill = ANYGEMM_FIND(device_->calls(), vkCmdFillBuffer),
             .copy = ANYGEMM_FIND(device_->calls(), vkCmdCopyBuffer),
             .reset_fences = ANYGEMM_FIND(device_->calls(), vkResetFences),
             .wait_for_fences = ANYGEMM_FIND(device_->calls(), vkWaitForFences),
             .submit = ANYGEMM_FIND(device_->calls(), vkQueueSubmit)},
      marks_(allocator, kMarkSpacing, MemoryUse::bookkeeping),
      marks_read_back_(allocator, kMaxInFlight * kMarkSpacing, MemoryUse::download),
      trace_(options.trace) {
  const EntryPoints<VkDevice> calls = device_->calls();
  VkDevice handle = device_->handle();
  const QueueFamily& family = device_->queue_family();
  ANYGEMM_FIND(calls, vkGetDeviceQueue)(handle, family.index, 0, &handle_);

  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = family.index};
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_.at(index);
    slot.mark_offset = index * kMarkSpacing;
    slot.pool = ANYGEMM_CREATE(calls, handle, CommandPool, pool);
    slot.fence = ANYGEMM_CREATE(calls, handle, Fence, fence);
    slot.timer = std::make_unique<GpuTimer>(*device_, trace_ != nullptr);
    const VkCommandBufferAllocateInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               .commandPool = slot.pool.get(),
                                               .commandBufferCount = 1};
    check(ANYGEMM_FIND(calls, vkAllocateCommandBuffers)(handle, &commands, &slot.commands),
          "vkAllocateCommandBuffers");
  }
  if (trace_) trace_device_ = trace_->add_device(device_->adapter().name());
}

void Queue::set_limits(const Lock& /*lock*/, const Profile& limits) {
  limits_ = limits;
  ramp_.restart();
  longest_submission_ = 0;
}

uint32_t Queue::ramped_load_percent() const { return ramp_.load_percent(limits_.load_percent, Clock::now()); }

Ticket Queue::submit(const Lock& lock, Submission submission) {
  make_room(lock, submission.estimated_seconds);

  const Ticket ticket = submitted_ + 1;
  Slot& slot = slot_of(ticket);
  if (trace_) slot.name = submission.name;
  begun_ = ticket;
  try {
    record(slot, submission, first_mark_of(ticket));
    const uint32_t wrong_mark = ~slot.expected_mark;
    std::memcpy(&marks_read_back_.mapped()[slot.mark_offset], &wrong_mark, sizeof wrong_mark);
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
  slot.load_percent = submission.load_percent;
  slot.on_complete = std::move(submission.on_complete);
  submitted_ = ticket;
  most_in_flight_ = std::max<uint64_t>(most_in_flight_, ticket - completed_);
  if (slot.load_percent != 0) ramp_.submitted(slot.submitted_at, slot.estimated_seconds);
  return ticket;
}

void Queue::make_room(const Lock& /*lock*/, double seconds) {
  if (failure_) throw Error(*failure_);
  while (completed_ != submitted_) {
    double in_flight = seconds;
    for (Ticket ticket = completed_ + 1; ticket <= submitted_; ++ticket) {
      in_flight += slot_of(ticket).estimated_seconds;
    }
    const bool full =
        submitted_ - completed_ == kMaxInFlight || in_flight > kBudgetsInFlight * limits_.submission_seconds;
    if (!full) {
      const VkResult result = wait_for_fence(slot_of(completed_ + 1), 0);
      if (result == VK_TIMEOUT) return;
      check_call(result, "vkWaitForFences");
    }
    complete_oldest();
  }
}

void Queue::record(Slot& slot, const Submission& submission, uint32_t first_mark) {
  VkCommandBuffer commands = slot.commands;
  const auto barrier = [&](VkPipelineStageFlags before, const VkMemoryBarrier& memory) {
    calls_.barrier(commands, kAllStages, before, 0, 1, &memory, 0, nullptr, 0, nullptr);
  };

  check_call(calls_.reset_pool(device_->handle(), slot.pool.get(), 0), "vkResetCommandPool");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check_call(calls_.begin(commands, &begin), "vkBeginCommandBuffer");
  slot.timer->reset(commands);
  calls_.fill(commands, marks_.handle(), 0, sizeof first_mark, first_mark);
  barrier(kAllStages, kFullBarrier);
  slot.timer->start(commands);
  Recording recording{.commands = commands,
                      .marks = {.address = marks_.address(), .bytes = sizeof first_mark},
                      .timer = slot.timer.get()};
  submission.record(recording);
  slot.expected_mark = first_mark + recording.expected_marks;
  slot.timer->stop(commands);
  barrier(kAllStages, kFullBarrier);
  const VkBufferCopy mark{.srcOffset = 0, .dstOffset = slot.mark_offset, .size = sizeof first_mark};
  calls_.copy(commands, marks_.handle(), marks_read_back_.handle(), 1, &mark);
  // The next submission sets the counter only after this copy.
  barrier(VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, kHostBarrier);
  check_call(calls_.end(commands), "vkEndCommandBuffer");
}

bool Queue::is_idle(const Lock& lock) {
  if (completed_ != submitted_ && wait_for_fence(slot_of(submitted_), 0) == VK_TIMEOUT) return false;
  wait_for_all(lock);
  return true;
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

VkResult Queue::poll_fence(const Slot& slot) const {
  VkResult result = VK_TIMEOUT;
  if (!polls_ || std::chrono::duration<double>(slot.estimated_seconds) > kLongestPoll) return result;
  for (const auto end = Clock::now() + kLongestPoll; result == VK_TIMEOUT && Clock::now() < end;)
    result = wait_for_fence(slot, 0);
  return result;
}

void Queue::complete_oldest() {
  Slot& slot = slot_of(completed_ + 1);
  const double patience = slot.estimated_seconds + timeout_seconds_;
  VkResult result = poll_fence(slot);
  if (result == VK_TIMEOUT) result = wait_for_fence(slot, patience);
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
  if (slot.load_percent != 0) ramp_.completed(slot.submitted_at, slot.estimated_seconds, seconds);
  free_discarded(++completed_);
  if (const auto on_complete = std::exchange(slot.on_complete, nullptr)) on_complete(seconds);
}

double Queue::measure(Slot& slot) {
  std::optional<GpuTimer::Reading> reading;
  check_call(slot.timer->read(reading), "vkGetQueryPoolResults");
  const Clock::time_point start = std::max(slot.submitted_at, last_completion_);
  last_completion_ = Clock::now();
  // The host's clock can only overstate, which errs on the side of short submissions.
  const double seconds =
      reading ? reading->seconds : std::chrono::duration<double>(last_completion_ - start).count();
  if (trace_) add_to_trace(slot, reading, seconds);
  return seconds;
}

// The device's clock gives the gaps between submissions. The host's clock bounds their times: each ran after
// it was submitted, and before it was seen to be complete.
void Queue::add_to_trace(const Slot& slot, const std::optional<GpuTimer::Reading>& reading, double seconds) {
  double start = 0;
  if (reading && traced_ticks_) {
    start = std::min(traced_start_ + slot.timer->seconds_between(*traced_ticks_, reading->start_ticks),
                     trace_->time_of(last_completion_) - seconds);
  }
  traced_start_ = std::max({start, trace_->time_of(slot.submitted_at), traced_end_});
  traced_end_ = traced_start_ + seconds;
  traced_ticks_ = reading ? std::optional(reading->start_ticks) : std::nullopt;
  trace_->add(trace_device_, {.name = slot.name,
                              .number = completed_ + 1,
                              .start = traced_start_,
                              .seconds = seconds,
                              .estimated_seconds = slot.estimated_seconds,
                              .load_percent = slot.load_percent,
                              .kernels = reading ? slot.timer->kernels() : std::span<const Trace::Kernel>()});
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
  try {
    // A trace gets the last submissions too.
    if (trace_ && !failure_) wait_for_all(Lock(*this));
  } catch (const std::exception& error) {
    device_->instance().log(Severity::warning, error.what());
  }
  const bool timed_out = failure_ && failure_->failure() == Failure::timeout;
  for (Ticket ticket = completed_ + 1; ticket <= submitted_; ++ticket) {
    const Slot& slot = slot_of(ticket);
    const auto has_stopped = [&] {
      // A wait can itself run out of memory, which says nothing of the device.
      for (int attempt = 0; attempt < kDrainAttempts; ++attempt) {
        const VkResult result =
            wait_for_fence(slot, timed_out ? 0 : slot.estimated_seconds + timeout_seconds_);
        // A lost device has stopped, and its objects may be destroyed.
        if (result >= VK_SUCCESS || result == VK_ERROR_DEVICE_LOST) return result != VK_TIMEOUT;
      }
      return false;
    };
    if (!has_stopped()) return false;
  }
  return true;
}

void Queue::check_call(VkResult result, const char* call) {
  if (result == VK_ERROR_DEVICE_LOST) fail(error_from(result, call));
  check(result, call);
}

void Queue::fail(const Error& error) {
  failure_ = error;
  if (trace_) trace_->note(error.what());
  throw Error(error);
}

}  // namespace anygemm::host
