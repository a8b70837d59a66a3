#include "host/runtime/device.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "host/error.h"
#include "host/runtime/instance.h"
#include "host/runtime/logical_device.h"
#include "host/runtime/memory.h"
#include "host/runtime/pace.h"
#include "host/runtime/pipeline_cache.h"
#include "host/runtime/queue.h"
#include "host/runtime/transfers.h"

namespace anygemm::host {
namespace {

// A submission aims at this share of the budget. The rest absorbs the error of the estimate.
constexpr double kBudgetShare = 0.5;

void check_options(const DeviceOptions& options) {
  const auto check_seconds = [](const char* name, double seconds) {
    if (!std::isfinite(seconds) || seconds <= 0) {
      throw Error(Failure::invalid_argument, std::string(name) + " must be a positive number");
    }
  };
  check_seconds("submission_seconds", options.submission_seconds);
  check_seconds("timeout_seconds", options.timeout_seconds);
  if (options.load_percent < 1 || options.load_percent > 100) {
    throw Error(Failure::invalid_argument,
                "load_percent is " + std::to_string(options.load_percent) + "; it must be from 1 to 100");
  }
}

void check_callers_work(const Recorder& record, double estimated_seconds) {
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
  auto instance = std::make_shared<Instance>(options.instance);
  const std::vector<PhysicalDevice> devices = instance->physical_devices();
  const std::vector<DeviceListing> listings = describe_devices(devices);
  const size_t chosen = choose_listed_device(listings, options.device);
  return {listings[chosen],
          std::make_shared<LogicalDevice>(std::move(instance), devices[chosen], options.capture_statistics)};
}

// Consecutive slices that go in one submission.
struct SliceRun {
  size_t end = 0;
  double seconds = 0;  // As the plan estimates.
  uint32_t workgroups = 0;
};

SliceRun take_slices(const Plan& plan, size_t first, double seconds) {
  SliceRun run{.end = first};
  for (const Slice& slice : std::span(plan.slices).subspan(first)) {
    if (run.end != first && run.seconds + slice.seconds > seconds) break;
    for (const Dispatch& dispatch :
         std::span(plan.dispatches).subspan(slice.first_dispatch, slice.dispatch_count)) {
      run.workgroups += dispatch.workgroups;
    }
    run.seconds += slice.seconds;
    ++run.end;
  }
  return run;
}

}  // namespace

struct Device::State {
  State(const DeviceOptions& given, OpenedDevice opened)
      : options(given),
        listing(std::move(opened.listing)),
        device(std::move(opened.device)),
        allocator(std::make_shared<Allocator>(device, listing.facts.max_allocation_bytes)),
        cache(device, options),
        context({.physical_device = device->adapter().device(),
                 .device = device->handle(),
                 .create_info = &device->create_info(),
                 .pipeline_cache = cache.handle(),
                 .capture_statistics = options.capture_statistics,
                 .device_owner = device}),
        pace(options.submission_seconds),
        queue(std::make_shared<Queue>(device, allocator, options)),
        transfers(*device, allocator, *queue),
        handles{.physical_device = device->adapter().device(),
                .device = device->handle(),
                .queue = queue->handle(),
                .queue_family = device->queue_family().index,
                .pipeline_cache = cache.handle(),
                .create_info = &device->create_info()} {
    allocator->set_limits(options.memory);
  }

  [[nodiscard]] Buffer new_buffer(uint64_t bytes) const {
    return {std::make_shared<Allocation>(allocator, bytes, MemoryUse::operand), bytes, queue};
  }

  void set_workspace(Buffer buffer) {
    workspace = std::move(buffer);
    workspace_bytes = workspace.bytes();
  }

  // Gives back the memory that only work in flight, or a product to come, could want.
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

  // The product planned anew, if the kernel has since proved so slow that a slice would overrun the budget.
  [[nodiscard]] std::optional<PreparedProduct> resliced(const PreparedProduct& product,
                                                        const Span& callers_workspace) const {
    const Plan& plan = product.plan();
    PlanOptions finer = product.options();
    finer.slowness = pace.slowness(plan.kernel);
    const double longest = std::ranges::max(plan.slices, {}, &Slice::seconds).seconds;
    if (longest * finer.slowness / product.options().slowness <= options.submission_seconds)
      return std::nullopt;
    finer.slice_seconds = slice_seconds(finer);
    finer.forced_kernel = plan.kernel;
    if (callers_workspace.address != 0) finer.workspace_limit = plan.workspace_bytes;
    return context.prepare(product.request(), finer);
  }

  [[nodiscard]] double slice_seconds(const PlanOptions& asked) const {
    const double most = kBudgetShare * options.submission_seconds;
    return asked.slice_seconds == 0 ? most : std::min(asked.slice_seconds, most);
  }

  // Each submission's seconds are added to `total`, if there is one, as it completes.
  void enqueue(const Queue::Lock& lock, const PreparedProduct& given, std::span<const Operands> given_groups,
               const std::shared_ptr<double>& total) {
    if (!context.owns(given)) throw Error(Failure::invalid_argument, "plan was made for another device");
    given.check_group_count(given_groups.size());
    if (given.plan().slices.empty()) return;
    std::vector<Operands> groups(given_groups.begin(), given_groups.end());
    Operands& operands = groups.front();
    const std::optional<PreparedProduct> finer = resliced(given, operands[Operand::workspace]);
    const PreparedProduct& product = finer ? *finer : given;
    const Plan& plan = product.plan();

    if (plan.workspace_bytes != 0 && operands[Operand::workspace].address == 0) {
      if (workspace.bytes() < plan.workspace_bytes) {
        set_workspace({});
        set_workspace(allocate(plan.workspace_bytes, &lock));
      }
      operands[Operand::workspace] = workspace.span();
    }
    operands[Operand::marks] = {};
    product.check(groups);

    // Slices were cut for the slowness known at the time. As measurements come in, more share a submission.
    for (size_t first = 0; first < plan.slices.size();) {
      const double correction = pace.slowness(plan.kernel) / product.options().slowness;
      const SliceRun run = take_slices(plan, first, kBudgetShare * options.submission_seconds / correction);
      const auto record = [&](VkCommandBuffer commands, const Span& marks) {
        operands[Operand::marks] = marks;
        for (size_t slice = first; slice < run.end; ++slice) product.record_slice(slice, commands, groups);
      };
      const auto on_complete = [this, total, kernel = plan.kernel,
                                estimate = run.seconds / product.options().slowness](double seconds) {
        pace.observe(kernel, estimate, seconds);
        if (total) *total += seconds;
      };
      queue->submit(lock, {.record = record,
                           .workgroups = run.workgroups,
                           .estimated_seconds = run.seconds * correction,
                           .on_complete = on_complete});
      first = run.end;
    }
  }

  DeviceOptions options;
  DeviceListing listing;
  std::shared_ptr<const LogicalDevice> device;
  std::shared_ptr<Allocator> allocator;
  PipelineCache cache;
  Context context;
  Pace pace;
  std::shared_ptr<Queue> queue;
  Transfers transfers;
  Buffer workspace;  // Guarded by the queue's lock. Submissions run one after another, so they can share it.
  std::atomic<uint64_t> workspace_bytes = 0;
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

Buffer Device::allocate(uint64_t bytes) { return state_->allocate(bytes, nullptr); }

void Device::upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source) {
  upload(buffer, offset, source.size(), [&](uint64_t position, std::span<std::byte> part) {
    std::memcpy(part.data(), &source[position], part.size());
  });
}

void Device::download(const Buffer& buffer, uint64_t offset, std::span<std::byte> destination) {
  download(buffer, offset, destination.size(), [&](uint64_t position, std::span<const std::byte> part) {
    std::memcpy(&destination[position], part.data(), part.size());
  });
}

void Device::upload(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Producer& produce) {
  state_->transfers.upload(buffer, offset, bytes, produce);
}

void Device::download(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Consumer& consume) {
  state_->transfers.download(buffer, offset, bytes, consume);
}

void Device::fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t word) {
  state_->transfers.fill(buffer, offset, bytes, word);
}

PreparedProduct Device::prepare(const Request& request, const PlanOptions& options) {
  const MemoryLimits limits = memory_limits();
  PlanOptions bounded = options;
  bounded.workspace_limit = std::min({options.workspace_limit, limits.allocation_bytes, limits.total_bytes});
  // A value out of range is left for the planner to refuse.
  if (options.load_percent <= 100)
    bounded.load_percent = std::min(options.load_percent, state_->options.load_percent);
  bounded.slice_seconds = state_->slice_seconds(options);
  bounded.slowness = 1;

  // Slowness is known kernel by kernel, and has no bearing on which is chosen.
  Plan plan = plan_request(request, facts(), bounded);
  const double slowness = state_->pace.slowness(plan.kernel);
  if (plan.seconds * std::max(slowness, 1.0) > bounded.slice_seconds) {
    bounded.slowness = slowness;
    plan = plan_request(request, facts(), bounded);
  }
  const size_t compiled = state_->context.compiled_pipelines();
  PreparedProduct product = state_->context.prepare(request, bounded, std::move(plan));
  // Saved at once, because many programs exit without closing their device.
  if (state_->context.compiled_pipelines() != compiled) state_->cache.save();
  return product;
}

PreparedProduct Device::prepare_groups(std::span<const Problem> groups, const PlanOptions& options) {
  return prepare(std::vector(groups.begin(), groups.end()), options);
}

PreparedPacking Device::prepare_packing(const Problem& problem, Operand operand, Direction direction,
                                        const PlanOptions& options) {
  const PackingPlan packing = make_packing_plan(problem, operand, direction, facts());
  return {prepare(PackingRequest{problem, operand, direction}, options), packing.packed,
          packing.packed_bytes};
}

void Device::enqueue(const PreparedProduct& product, std::span<const Operands> groups) {
  state_->enqueue(Queue::Lock(*state_->queue), product, groups, nullptr);
}

double Device::run(const PreparedProduct& product, std::span<const Operands> groups) {
  const auto seconds = std::make_shared<double>(0);
  const Queue::Lock lock(*state_->queue);
  state_->enqueue(lock, product, groups, seconds);
  state_->queue->wait_for_all(lock);
  return *seconds;
}

void Device::submit(const Recorder& record, double estimated_seconds) {
  check_callers_work(record, estimated_seconds);
  state_->queue->submit(Queue::Lock(*state_->queue),
                        {.record = [&](VkCommandBuffer commands, const Span& /*marks*/) { record(commands); },
                         .estimated_seconds = estimated_seconds});
}

double Device::time(const Recorder& record, double estimated_seconds) {
  check_callers_work(record, estimated_seconds);
  const auto seconds = std::make_shared<double>(0);
  const Queue::Lock lock(*state_->queue);
  state_->queue->submit(lock,
                        {.record = [&](VkCommandBuffer commands, const Span& /*marks*/) { record(commands); },
                         .estimated_seconds = estimated_seconds,
                         .on_complete = [seconds](double measured) { *seconds = measured; }});
  state_->queue->wait_for_all(lock);
  return *seconds;
}

void Device::wait() { state_->queue->wait_for_all(Queue::Lock(*state_->queue)); }

void Device::release_workspace() {
  const Queue::Lock lock(*state_->queue);
  state_->set_workspace({});
}

}  // namespace anygemm::host
