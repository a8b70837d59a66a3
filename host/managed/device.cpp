#include "host/managed/device.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/device/quirks.h"
#include "host/managed/self_test/self_test_gate.h"
#include "host/managed/streaming/copy_pool.h"
#include "host/managed/submission/pacer.h"
#include "host/managed/submission/queue.h"
#include "host/managed/user_files/pipeline_cache.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/managed/vulkan/fork.h"
#include "host/managed/vulkan/instance.h"
#include "host/managed/vulkan/logical_device.h"
#include "host/managed/vulkan/memory.h"
#include "host/managed/vulkan/transfers.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::host {
namespace {

Profile limits_in(const DeviceOptions& options) {
  return {options.load_percent, options.submission_seconds, options.max_batch};
}

void check_options(const DeviceOptions& options) {
  validate(limits_in(options));
  if (!std::isfinite(options.timeout_seconds) || options.timeout_seconds <= 0) {
    throw Error(Failure::invalid_argument, "timeout_seconds must be a positive number");
  }
}

template <typename Function>
void check_callers_work(const Function& record, double estimated_seconds) {
  if (!record) throw Error(Failure::invalid_argument, "record is null");
  if (!std::isfinite(estimated_seconds) || estimated_seconds < 0) {
    throw Error(Failure::invalid_argument, "estimated_seconds must be zero or a positive number");
  }
}

struct OpenedDevice {
  DeviceListing listing;
  std::shared_ptr<const LogicalDevice> device;
};

OpenedDevice open_device(const DeviceOptions& options) {
  check_options(options);
  const DriverLoading loading;
  auto instance = std::make_shared<Instance>(options.instance);
  const std::vector<PhysicalDevice> devices = instance->physical_devices();
  const std::vector<DeviceListing> listings = describe_devices(devices);
  const size_t chosen = choose_listed_device(listings, options.device);
  auto device =
      std::make_shared<LogicalDevice>(std::move(instance), devices[chosen], options.capture_statistics);
  if (quirks_for(listings[chosen].facts).child_frees_parents_device) device->end_children_abruptly();
  return {listings[chosen], std::move(device)};
}

// What the environment and the device's profile allow.
Profile user_limits_of(const DeviceOptions& options, const DeviceFacts& facts, const Instance& instance) {
  Profile limits = kNoLimits;
  if (!options.obey_user_limits) return limits;
  const std::filesystem::path path = profile_path(facts, options.profile_directory);
  if (const std::optional<Profile> profile = load_profile(path, facts)) {
    instance.log(Severity::note, "obeying the profile " + path_text(path));
    limits = *profile;
  }
  return lowered_by_environment(limits);
}

}  // namespace

struct Device::State {
  State(const DeviceOptions& given, OpenedDevice opened)
      : options(given),
        listing(std::move(opened.listing)),
        device(std::move(opened.device)),
        allocator(std::make_shared<Allocator>(device, listing.facts)),
        cache(device, options),
        context({.physical_device = device->adapter().device(),
                 .device = device->handle(),
                 .create_info = &device->create_info(),
                 .pipeline_cache = cache.handle(),
                 .capture_statistics = options.capture_statistics,
                 .keep_loops_rolled = options.keep_loops_rolled,
                 .device_owner = device}),
        user_limits(user_limits_of(options, listing.facts, device->instance())),
        queue(
            std::make_shared<Queue>(device, allocator, options, strictest(limits_in(options), user_limits))),
        pacer(context, *queue),
        transfers(*device, allocator, *queue),
        handles{.physical_device = device->adapter().device(),
                .device = device->handle(),
                .queue = queue->handle(),
                .queue_family = device->queue_family().index,
                .transfer_queue = device->transfer_queue(),
                .transfer_queue_family = device->transfer_family().value_or(0),
                .pipeline_cache = cache.handle(),
                .create_info = &device->create_info()} {
    allocator->set_limits(options.memory);
    context.set_tuning(tuning_for(context.facts(), options));
    if (options.self_test) {
      self_test_gate.emplace(SelfTest(context, allocator, queue, transfers),
                             cache_file_for(*device, options, CacheKind::self_tests), device->instance());
    }
  }

  [[nodiscard]] Buffer new_buffer(uint64_t bytes) const {
    return {std::make_shared<Allocation>(allocator, bytes, MemoryUse::operand), bytes, queue};
  }

  // Transfers call this under the queue's lock, so one copy runs at a time.
  void copy(std::span<std::byte> target, std::span<const std::byte> source) {
    copy_pool.run(target.size(), [&](uint64_t first, uint64_t bytes) {
      std::memcpy(&target[first], &source[first], bytes);
    });
  }

  void set_workspace(Buffer buffer) {
    workspace = std::move(buffer);
    workspace_bytes = workspace.bytes();
  }

  // Frees the workspace, and the buffers that only work in flight still uses.
  void reclaim_memory(const Queue::Lock& lock) {
    set_workspace({});
    queue->wait_for_all(lock);
  }

  // `lock` is null unless the caller holds the queue's.
  Buffer allocate(uint64_t bytes, const Queue::Lock* lock) {
    try {
      return new_buffer(bytes);
    } catch (const Error& error) {
      if (error.failure() != Failure::out_of_memory || bytes > allocator->limits().allocation_bytes) throw;
    }
    std::optional<Queue::Lock> own_lock;
    reclaim_memory(lock != nullptr ? *lock : own_lock.emplace(*queue));
    return new_buffer(bytes);
  }

  // Pipelines are saved at once, because many programs exit without closing their device. Of threads that
  // compile side by side, only the last one saves, as the whole cache is written each time.
  void save_new_pipelines() {
    if (preparing != 0) return;
    const size_t compiled = context.compiled_pipelines();
    if (saved_pipelines.exchange(compiled) != compiled) cache.save();
  }

  // Each submission's seconds are added to `total`, if there is one, as it completes.
  void enqueue(const Queue::Lock& lock, const CompiledPlan& given, const GroupOperands& given_groups,
               const std::shared_ptr<double>& total) {
    if (!context.owns(given)) throw Error(Failure::invalid_argument, "plan was made for another device");
    given.check_group_count(given_groups.count);
    std::vector<Operands> groups(given_groups.count);
    for (size_t group = 0; group < groups.size(); ++group)
      groups[group] = in_group(group, [&] { return given_groups.read(group); });
    if (given.plan().slices.empty()) return;
    Operands& operands = groups.front();
    const std::optional<CompiledPlan> refitted =
        pacer.refitted(given, operands[Operand::workspace].address != 0);
    const CompiledPlan& compiled = refitted ? *refitted : given;
    const Plan& plan = compiled.plan();

    if (plan.workspace_bytes != 0 && operands[Operand::workspace].address == 0) {
      if (workspace.bytes() < plan.workspace_bytes) {
        set_workspace({});
        set_workspace(allocate(plan.workspace_bytes, &lock));
      }
      operands[Operand::workspace] = workspace.span();
    }
    operands[Operand::marks] = {};
    compiled.check(groups);
    pacer.submit(lock, compiled, given.options(), groups, total);
    save_new_pipelines();
  }

  void submit(const Queue::Lock& lock, const Recorder& record, double estimated_seconds,
              std::function<void(double)> on_complete) const {
    check_callers_work(record, estimated_seconds);
    queue->submit(lock, {.name = "commands",
                         .record = [&](const Recording& recording) { record(recording.commands); },
                         .estimated_seconds = estimated_seconds,
                         .load_percent = queue->ramped_load_percent(),
                         .on_complete = std::move(on_complete)});
  }

  DeviceOptions options;
  DeviceListing listing;
  std::shared_ptr<const LogicalDevice> device;
  std::shared_ptr<Allocator> allocator;
  PipelineCache cache;
  Context context;
  Profile user_limits;
  std::shared_ptr<Queue> queue;
  Pacer pacer;
  Transfers transfers;
  CopyPool copy_pool{options.copy_threads};
  std::optional<SelfTestGate> self_test_gate;
  ShapeLog shape_log{options.instance.log};
  Buffer workspace;  // Guarded by the queue's lock. Submissions run one after another, so they can share it.
  std::atomic<uint64_t> workspace_bytes = 0;
  std::atomic<size_t> saved_pipelines = 0;
  std::atomic<size_t> preparing = 0;
  DeviceHandles handles;
};

Device::Device(const DeviceOptions& options)
    : state_(std::make_unique<State>(options, open_device(options))) {}

Device::~Device() {
  if (state_->queue->drain()) {
    state_->cache.save();
    return;
  }
  // Freeing memory under a device that still runs could corrupt its next owner, and closing it would block.
  state_->device->instance().log(Severity::warning, "the device is hung, so what it holds is not freed");
  [[maybe_unused]] const State* set_aside = state_.release();
}

const DeviceListing& Device::listing() const { return state_->listing; }
const DeviceFacts& Device::facts() const { return state_->context.facts(); }
const Context& Device::context() const { return state_->context; }
const DeviceHandles& Device::handles() const { return state_->handles; }
const Profile& Device::limits() const { return state_->queue->limits(); }
uint32_t Device::ramped_load_percent() const { return state_->queue->ramped_load_percent(); }
bool Device::validates() const { return state_->device->instance().validates(); }

DeviceCounters Device::counters() const {
  return {.submissions = state_->queue->submissions(),
          .most_in_flight = state_->queue->most_in_flight(),
          .longest_submission = state_->queue->longest_submission(),
          .allocated_bytes = state_->allocator->allocated_bytes(),
          .workspace_bytes = state_->workspace_bytes,
          .cache_bytes_loaded = state_->cache.bytes_loaded(),
          .validation_errors = state_->device->instance().validation_errors()};
}

MemoryLimits Device::memory_limits() const {
  MemoryLimits limits = state_->allocator->limits();
  limits.total_bytes = std::min(limits.total_bytes, state_->listing.memory_bytes);
  return limits;
}

void Device::replace_facts(DeviceFacts facts) { state_->context.replace_facts(std::move(facts)); }

void Device::set_memory_limits(const MemoryLimits& limits) {
  state_->allocator->set_limits(limits);
  state_->reclaim_memory(Queue::Lock(*state_->queue));
}

void Device::set_limits(const Profile& limits) {
  validate(limits);
  const Queue::Lock lock(*state_->queue);
  state_->queue->wait_for_all(lock);
  state_->queue->set_limits(lock, strictest(limits, state_->user_limits));
  state_->pacer.forget_pace();
}

Buffer Device::allocate(uint64_t bytes) { return state_->allocate(bytes, nullptr); }

void Device::upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source) {
  upload(buffer, offset, source.size(),
         [&](uint64_t position, std::span<std::byte> part) { state_->copy(part, source.subspan(position)); });
}

void Device::download(const Buffer& buffer, uint64_t offset, std::span<std::byte> destination) {
  download(buffer, offset, destination.size(), [&](uint64_t position, std::span<const std::byte> part) {
    state_->copy(destination.subspan(position, part.size()), part);
  });
}

void Device::upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce) {
  state_->transfers.upload(buffer, offset, bytes, produce);
}

void Device::download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume) {
  state_->transfers.download(buffer, offset, bytes, consume);
}

DeferredDownload Device::begin_download(const Buffer& buffer, uint64_t bytes) {
  return state_->transfers.begin_download(buffer, bytes);
}

void Device::fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word) {
  state_->transfers.fill(buffer, offset, bytes, word);
}

CompiledPlan Device::prepare(const Request& request, const PlanOptions& options) {
  ++state_->preparing;
  // However the call ends.
  const auto finish = [](State* state) {
    --state->preparing;
    state->save_new_pipelines();
  };
  const std::unique_ptr<State, decltype(finish)> finisher(state_.get(), finish);
  const MemoryLimits limits = memory_limits();
  PlanOptions bounded = state_->pacer.limited(options);
  bounded.workspace_limit = std::min({options.workspace_limit, limits.allocation_bytes, limits.total_bytes});

  const auto make_plan = [&] {
    // Slowness is measured for each kernel, so the kernel is chosen first, without it.
    bounded.slowness = 1;
    bounded.listing = Listing::window;
    Plan plan = plan_request(request, facts(), bounded);
    const double slowness = state_->pacer.slowness(plan.kernel);
    // The pacer allows for the headroom too, and would otherwise cut the plan again, on other pipelines.
    const double longest_seconds = plan.seconds * plan.headroom * std::max(slowness, 1.0);
    if (plan.is_whole() && longest_seconds <= bounded.slice_seconds) return plan;
    plan = {};
    bounded.slowness = slowness;
    if (options.listing != Listing::window) bounded.listing = Listing::whole_or_window;
    return plan_request(request, facts(), bounded);
  };
  Plan plan = state_->self_test_gate ? state_->self_test_gate->trusted_plan(request, bounded, make_plan)
                                     : make_plan();
  state_->shape_log.add(plan.shape);
  return state_->context.prepare(request, bounded, std::move(plan));
}

CompiledPacking Device::prepare_packing(const Problem& problem, Operand operand, Direction direction,
                                        const PlanOptions& options) {
  const PackingPlan packing =
      make_packing_plan(problem, operand, direction, facts(), {.listing = Listing::window});
  return {prepare(PackingRequest{problem, operand, direction}, options), packing.packed,
          packing.packed_bytes};
}

void Device::enqueue(const CompiledPlan& compiled, const GroupOperands& groups) {
  state_->enqueue(Queue::Lock(*state_->queue), compiled, groups, nullptr);
}

double Device::run(const CompiledPlan& compiled, const GroupOperands& groups) {
  const auto seconds = std::make_shared<double>(0);
  const Queue::Lock lock(*state_->queue);
  state_->enqueue(lock, compiled, groups, seconds);
  state_->queue->wait_for_all(lock);
  return *seconds;
}

void Device::submit(const Recorder& record, double estimated_seconds) {
  state_->submit(Queue::Lock(*state_->queue), record, estimated_seconds, {});
}

void Device::submit(const std::string& kind, const MarkedRecorder& record, double nominal_seconds) {
  check_callers_work(record, nominal_seconds);
  state_->pacer.submit(Queue::Lock(*state_->queue), kind, record, nominal_seconds);
}

double Device::slowness(const std::string& kind) const { return state_->pacer.callers_slowness(kind); }

double Device::time(const Recorder& record, double estimated_seconds) {
  const auto seconds = std::make_shared<double>(0);
  const Queue::Lock lock(*state_->queue);
  state_->submit(lock, record, estimated_seconds, [seconds](double measured) { *seconds = measured; });
  state_->queue->wait_for_all(lock);
  return *seconds;
}

void Device::wait() { state_->queue->wait_for_all(Queue::Lock(*state_->queue)); }

}  // namespace anygemm::host
