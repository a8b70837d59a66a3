// The managed layer's VkQueue. It bounds the work in flight, times each submission, and proves that it ran.
// For that, a submission sets the completion counter (the marks) to a fresh value, each workgroup adds one,
// and the host compares the total.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "host/core/error.h"
#include "host/embedded/calls.h"
#include "host/embedded/vulkan.h"
#include "host/managed/submission/gpu_timer.h"
#include "host/managed/submission/ramp.h"
#include "host/managed/submission/recording.h"
#include "host/managed/submission/trace.h"
#include "host/managed/user_files/profile.h"
#include "host/managed/vulkan/logical_device.h"
#include "host/managed/vulkan/memory.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// Submissions are numbered from 1, and complete in order.
using Ticket = uint64_t;

struct Submission {
  std::string_view name;  // For a trace.
  MarkedRecorder record;
  double estimated_seconds = 0;
  uint32_t load_percent = 0;  // Zero for work that is too light to move the ramp, such as a transfer.
  // Optional. Gets the device's seconds once the work is known to be complete, with the queue locked.
  std::function<void(double seconds)> on_complete;
};

class Queue {
 public:
  static constexpr size_t kMaxInFlight = 8;

  // Proof that the caller has the queue to itself.
  class Lock {
   public:
    explicit Lock(Queue& queue);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

   private:
    Queue& queue_;
  };

  Queue(std::shared_ptr<const LogicalDevice> device, const std::shared_ptr<Allocator>& allocator,
        const DeviceOptions& options, const Profile& limits);

  // Blocks while the work in flight would pass two time budgets.
  Ticket submit(const Lock& lock, Submission submission);
  // Waits as submit() would for work of this length, and collects the times of completed submissions.
  void make_room(const Lock& lock, double seconds);
  // Whether all that was submitted is complete. It never waits.
  bool is_idle(const Lock& lock);
  void wait(const Lock& lock, Ticket ticket);
  void wait_for_all(const Lock& lock);

  // It must not run concurrently with another call, and nothing may be in flight. The ramp starts from idle.
  void set_limits(const Lock& lock, const Profile& limits);

  // These need no lock.
  [[nodiscard]] const Profile& limits() const { return limits_; }
  [[nodiscard]] uint32_t ramped_load_percent() const;
  void free_after_use(std::shared_ptr<Allocation> allocation) noexcept;
  [[nodiscard]] VkQueue handle() const { return handle_; }
  [[nodiscard]] uint64_t submissions() const { return submitted_; }
  [[nodiscard]] uint64_t most_in_flight() const { return most_in_flight_; }
  [[nodiscard]] double longest_submission() const { return longest_submission_; }

  // Call this before destruction. It returns false if the device hangs, and may still touch what was
  // submitted.
  [[nodiscard]] bool drain() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Calls {
    PFN_vkResetCommandPool reset_pool;
    PFN_vkBeginCommandBuffer begin;
    PFN_vkEndCommandBuffer end;
    PFN_vkCmdPipelineBarrier barrier;
    PFN_vkCmdFillBuffer fill;
    PFN_vkCmdCopyBuffer copy;
    PFN_vkResetFences reset_fences;
    PFN_vkWaitForFences wait_for_fences;
    PFN_vkQueueSubmit submit;
  };

  struct Slot {
    Owned<VkCommandPool> pool;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    Owned<VkFence> fence;
    std::unique_ptr<GpuTimer> timer;
    uint64_t mark_offset = 0;
    uint32_t expected_mark = 0;
    double estimated_seconds = 0;
    uint32_t load_percent = 0;
    std::string name;  // Kept only for a trace.
    Clock::time_point submitted_at;
    std::function<void(double)> on_complete;
  };

  struct Discarded {
    Ticket last_use;
    std::shared_ptr<Allocation> allocation;
  };

  Slot& slot_of(Ticket ticket) { return slots_.at(ticket % kMaxInFlight); }
  void record(Slot& slot, const Submission& submission, uint32_t first_mark);
  VkResult wait_for_fence(const Slot& slot, double seconds) const;
  VkResult poll_fence(const Slot& slot) const;
  void complete_oldest();
  double measure(Slot& slot);
  void add_to_trace(const Slot& slot, const std::optional<GpuTimer::Reading>& reading, double seconds);
  void free_discarded(Ticket through);
  // Throws if the call failed, and remembers a loss of the device.
  void check_call(VkResult result, const char* call);
  [[noreturn]] void fail(const Error& error);

  std::shared_ptr<const LogicalDevice> device_;
  Profile limits_;
  double timeout_seconds_;
  bool polls_;
  Calls calls_;
  VkQueue handle_ = VK_NULL_HANDLE;
  Allocation marks_;
  Allocation marks_read_back_;
  Ramp ramp_;
  std::shared_ptr<Trace> trace_;
  uint32_t trace_device_ = 0;

  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::array<Slot, kMaxInFlight> slots_;
  std::optional<Error> failure_;
  Clock::time_point last_completion_;
  // These three describe the last submission in the trace.
  std::optional<uint64_t> traced_ticks_;
  double traced_start_ = 0;
  double traced_end_ = 0;

  // Written under the lock, and read without it.
  std::atomic<Ticket> begun_ = 0;  // Counts a submission that is still being recorded.
  std::atomic<Ticket> submitted_ = 0;
  std::atomic<Ticket> completed_ = 0;
  std::atomic<uint64_t> most_in_flight_ = 0;
  std::atomic<double> longest_submission_ = 0;

  std::mutex discarded_mutex_;  // Apart from mutex_, so that freeing a buffer never waits for the device.
  std::deque<Discarded> discarded_;
};

}  // namespace anygemm::host
