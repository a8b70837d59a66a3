// The managed layer's interface: a device that owns its queue and memory, and that plans, paces and runs
// work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "host/device/facts.h"
#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/embedded/vulkan.h"
#include "host/managed/buffer.h"
#include "host/managed/listing.h"
#include "host/managed/options.h"
#include "host/managed/submission/recording.h"
#include "host/managed/user_files/profile.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

namespace anygemm::host {

struct DeviceHandles {
  PhysicalDevice physical_device;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;  // Not locked for the caller: use Device::submit.
  uint32_t queue_family = 0;
  VkQueue transfer_queue = VK_NULL_HANDLE;
  uint32_t transfer_queue_family = 0;
  VkPipelineCache pipeline_cache = VK_NULL_HANDLE;
  const VkDeviceCreateInfo* create_info = nullptr;
};

// Totals since the device was opened.
struct DeviceCounters {
  uint64_t submissions = 0;
  uint64_t most_in_flight = 0;      // The most submissions in flight at one time.
  double longest_submission = 0;    // Seconds, measured since the limits were last set.
  uint64_t allocated_bytes = 0;     // Held now by buffers and the workspace.
  uint64_t workspace_bytes = 0;     // The workspace's part of that.
  uint64_t cache_bytes_loaded = 0;  // From the pipeline cache on disk.
  uint64_t validation_errors = 0;
};

// Records into a command buffer that has been begun. It must not submit or wait on the same Device.
using Recorder = std::function<void(VkCommandBuffer)>;

// Writes or reads one part of a transfer, which starts `position` bytes into it. It must not submit or wait
// either.
using Producer = std::function<void(uint64_t position, std::span<std::byte> part)>;
using Consumer = std::function<void(uint64_t position, std::span<const std::byte> part)>;
// Waits for a download that has been submitted, and hands it over in one part. It must not outlive its
// Device.
using DeferredDownload = std::function<void(const Consumer&)>;

// Work runs on one queue in the order of the calls, and each call sees what the earlier ones wrote. Members
// are safe from many threads unless they say otherwise, and throw Error. After a device loss, a time-out or
// dropped work, every call that needs the queue fails in the same way: open another Device.
class Device {
 public:
  explicit Device(const DeviceOptions& options = {});
  ~Device();  // Waits for submitted work, and saves the pipeline cache.
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  [[nodiscard]] const DeviceListing& listing() const;
  [[nodiscard]] const DeviceFacts& facts() const;
  [[nodiscard]] const Context& context() const;
  [[nodiscard]] const DeviceHandles& handles() const;
  [[nodiscard]] DeviceCounters counters() const;
  [[nodiscard]] MemoryLimits memory_limits() const;  // The lesser of the device's and the caller's.
  // The limits in force: the strictest of the options, the environment and the device's profile.
  [[nodiscard]] const Profile& limits() const;
  // The load limit for work that is submitted now: lower than that of limits() while it ramps up from idle.
  [[nodiscard]] uint32_t ramped_load_percent() const;

  [[nodiscard]] bool validates() const;  // Whether the validation layers are on.

  // These three must not run concurrently with another call.
  void replace_facts(DeviceFacts facts);  // See Context::replace_facts.
  void set_memory_limits(const MemoryLimits& limits);
  // Waits, then goes on as if just opened with these limits: from idle, and with no pace measured. The user's
  // limits still apply if they did.
  void set_limits(const Profile& limits);

  // Device-local, with undefined contents. Zero bytes are allowed.
  [[nodiscard]] Buffer allocate(uint64_t bytes);
  // Any offset and size. The source may be reused on return.
  void upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source);
  // Waits for earlier work.
  void download(const Buffer& buffer, uint64_t offset, std::span<std::byte> destination);
  // The same, for data that is not contiguous on the host.
  void upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce);
  void download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume);
  // Starts to download the buffer's first bytes, up to Transfers::kMostDeferredBytes. Later work neither
  // changes nor delays them.
  [[nodiscard]] DeferredDownload begin_download(const Buffer& buffer, uint64_t bytes);
  // Repeats `word`. The offset and the size are multiples of 4, unless the range ends with the buffer.
  void fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word);

  // Context::prepare, with the slowness that has been measured, and with the time budget, the load limit, the
  // largest batch and the workspace limit lowered to this device's. A kernel that fails its self-test is
  // skipped. The first use of a kernel may wait for earlier work. Past kMaxDispatches, the plan lists a
  // window and can only be enqueued.
  [[nodiscard]] CompiledPlan prepare(const Request& request, const PlanOptions& options = {});
  [[nodiscard]] CompiledPacking prepare_packing(const Problem& problem, Operand operand, Direction direction,
                                                const PlanOptions& options = {});
  // Submits a plan within the time budget, and blocks only while too much work is in flight. The device
  // supplies the completion counter (marks), and the workspace unless the first group has one.
  void enqueue(const CompiledPlan& compiled, const GroupOperands& groups);
  // Enqueues and waits. Returns the device's seconds, here and below from timestamps where it has them.
  double run(const CompiledPlan& compiled, const GroupOperands& groups);

  // A caller's own commands as one submission, with a full barrier on both sides.
  void submit(const Recorder& record, double estimated_seconds);
  // The same, but completion is verified and the speed is learnt. `nominal_seconds` is the caller's own
  // estimate, and slowness(kind) is how much longer submissions of that kind have been measured to take.
  void submit(const std::string& kind, const MarkedRecorder& record, double nominal_seconds);
  [[nodiscard]] double slowness(const std::string& kind) const;
  // Submits and waits. Returns the device's seconds for those commands alone.
  double time(const Recorder& record, double estimated_seconds = 0);

  void wait();  // For everything submitted so far.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anygemm::host
