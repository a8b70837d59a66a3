#include "host/tools/tune/kernel_runner.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/tools/harness/comparison.h"
#include "host/tools/tune/attention_check.h"

namespace anygemm::host::tune {
namespace {

using harness::kCautiousSlowness;
using harness::Role;

// Several times any GPU's last cache.
constexpr uint64_t kRotatedBytes = 200'000'000;
constexpr uint64_t kMostCopies = 64;
constexpr harness::InputOptions kInputs{.seed = 0, .data = Data::exact, .id_sets = 67};
constexpr uint64_t kMostOperandBytes = uint64_t{1} << 31U;
// One shape may take this fraction of the device's memory, and the shapes that are kept as much again.
constexpr uint64_t kMemoryShare = 3;
constexpr uint64_t kVectorBytes = 16;

constexpr double kBurstSeconds = 6e-4;
constexpr double kMostBurst = 128;
constexpr uint64_t kYardstickSide = 1024;
constexpr Problem kYardstick{.m = kYardstickSide, .n = kYardstickSide, .k = kYardstickSide};

}  // namespace

// Half of the share is left for packed copies and the expected result.
uint64_t KernelRunner::room_bytes() const { return device_.memory_limits().total_bytes / kMemoryShare / 2; }

std::string KernelRunner::why_too_large(const Subject& subject) const {
  const MemoryLimits limits = device_.memory_limits();
  uint64_t total = 0;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::mask, Operand::d}) {
    const uint64_t bytes = subject.workload->bytes(operand);
    if (bytes > std::min(kMostOperandBytes, limits.allocation_bytes / 2)) return "an operand is too large";
    total += bytes;
  }
  return total > room_bytes() ? "it needs too much of the device's memory" : "";
}

// The seed is fixed, so inputs that are made again equal those on the device.
const harness::HostInputs& KernelRunner::host_inputs(const harness::SharedWorkload& workload) {
  if (host_inputs_ && &host_inputs_->workload() == workload.get()) return *host_inputs_;
  harness::SharedBlock weights;
  if (host_inputs_ && host_inputs_->workload().weights_key() == workload->weights_key())
    weights = host_inputs_->block(Role::weights);
  return host_inputs_.emplace(workload, kInputs, weights);
}

harness::DeviceBlock KernelRunner::load_weights(const harness::SharedWorkload& workload) {
  const std::string key = workload->weights_key();
  for (const auto& [other, resident] : residents_) {
    if (other->weights_key() == key) return resident.inputs[Role::weights];
  }
  const MemoryLimits limits = device_.memory_limits();
  const uint64_t room = device_.facts().kind == DeviceKind::software
                            ? 0
                            : std::min({kRotatedBytes, limits.allocation_bytes / 2, limits.total_bytes / 16});
  harness::DeviceBlock weights(device_, host_inputs(workload), Role::weights);
  const uint64_t bytes = host_inputs(workload).block(Role::weights)->bytes.size();
  weights.add_copies(device_, std::clamp<uint64_t>(room / bytes, 1, kMostCopies) - 1);
  return weights;
}

void KernelRunner::load(const Subject& subject) {
  const harness::SharedWorkload& workload = subject.workload;
  const bool is_full =
      device_.counters().allocated_bytes > device_.memory_limits().total_bytes / kMemoryShare;
  const Resident* last = std::exchange(current_, nullptr);
  if (!residents_.contains(workload)) {
    harness::DeviceInputs inputs(device_, host_inputs(workload), load_weights(workload));
    residents_.emplace(workload, Resident{subject, std::move(inputs)});
  }
  // Shapes come round in turn, so the last one is of the least use, once its weights have served this one.
  if (is_full && last != nullptr && last->subject.workload != workload)
    residents_.erase(residents_.find(last->subject.workload));
  current_ = &residents_.at(workload);
  harness_.load(current_->inputs);
}

void KernelRunner::unload_all() {
  current_ = nullptr;
  residents_.clear();
  harness_ = harness::Harness(device_);
}

// The device would slice even a short portable GEMM, in case its data were hostile, and so time other
// pipelines than an engine's. This data is not hostile.
bool KernelRunner::runs_whole(const Plan& plan) const {
  const Profile& limits = device_.limits();
  return limits.load_percent == 100 && limits.max_batch == 0 &&
         kCautiousSlowness * plan.seconds <= limits.submission_seconds / 2;
}

std::vector<PipelineKey> KernelRunner::pipelines_of(const Subject& subject, const std::string& kernel) const {
  const Profile& limits = device_.limits();
  PlanOptions options{.forced_kernel = kernel};
  const Plan whole = plan_request(subject.request, device_.facts(), options);
  if (runs_whole(whole)) return whole.pipelines;
  options = {.forced_kernel = kernel,
             .slice_seconds = limits.submission_seconds / 2,
             .load_percent = limits.load_percent,
             .max_batch = limits.max_batch};
  std::vector<PipelineKey> pipelines;
  for (const double slowness : {1.0, kCautiousSlowness}) {
    options.slowness = slowness;
    for (const PipelineKey& key : plan_request(subject.request, device_.facts(), options).pipelines)
      pipelines.push_back(key);
  }
  return pipelines;
}

CompiledPlan KernelRunner::prepare(const std::string& kernel) {
  const Request request = current_->subject.request;
  const PlanOptions options{.forced_kernel = kernel};
  Plan whole = plan_request(request, device_.facts(), options);
  CompiledPlan compiled = runs_whole(whole) ? device_.context().prepare(request, options, std::move(whole))
                                            : device_.prepare(request, options);
  harness_.reserve_workspace(compiled.plan());
  return compiled;
}

std::string KernelRunner::verify(const std::string& kernel) {
  harness_.run_for_check(prepare(kernel));
  Buffer& expected = current_->expected;
  if (expected.bytes() != 0 && harness::have_same_bits(device_, expected, harness_.result())) return {};
  if (const auto* attention = std::get_if<Attention>(&current_->subject.request);
      attention && expected.bytes() != 0) {
    std::vector<float> found(expected.bytes() / sizeof(float));
    std::vector<float> earlier(found.size());
    harness_.download(std::as_writable_bytes(std::span(found)));
    device_.download(expected, 0, std::as_writable_bytes(std::span(earlier)));
    return fault_in_unlike_rows(*attention, host_inputs(current_->subject.workload).operands({}), found,
                                earlier);
  }
  // A result that differs may still be right, where activations are quantized to 8 bits.
  std::vector<std::byte> result(round_up(current_->inputs.result_bytes, kVectorBytes));
  harness_.download(result);
  const CheckResult check = host_inputs(current_->subject.workload)
                                .check(result, {.coverage = Coverage::screened, .exact_sums = true});
  if (!check.passed()) return describe(check);
  if (expected.bytes() == 0) expected = harness::uploaded(device_, result);
  return {};
}

double KernelRunner::time(const CompiledPlan& compiled, uint32_t count, double seconds_each,
                          const std::function<Operands()>& operands) {
  // Only the device can slice a long run, or follow the ramp of a load limit.
  const bool is_ramping = device_.ramped_load_percent() < device_.limits().load_percent;
  if (count == 1 || is_ramping || compiled.plan().slices.size() != 1)
    return harness::run_once(device_, compiled, operands());
  const auto record = [&](VkCommandBuffer commands) { compiled.record(commands, operands()); };
  return harness::time_burst(device_, count, seconds_each, record).device / count;
}

Burst KernelRunner::burst_of(CompiledPlan compiled, std::function<Operands()> operands,
                             bool gives_whole_burst) {
  const double target = std::min(kBurstSeconds, harness::kBudgetShare * device_.limits().submission_seconds);
  const double first = time(compiled, 1, 0, operands);
  const auto count =
      static_cast<uint32_t>(std::clamp(target / std::max(first, target / kMostBurst), 1.0, kMostBurst));
  return [=, this, compiled = std::move(compiled), operands = std::move(operands)] {
    // A ramp that idleness has reset would be timed in the kernel's place.
    while (device_.ramped_load_percent() < device_.limits().load_percent) time(compiled, 1, 0, operands);
    return time(compiled, count, first, operands) * (gives_whole_burst ? count : 1);
  };
}

Burst KernelRunner::burst(const std::string& kernel) {
  return burst_of(
      prepare(kernel), [this] { return harness_.next_operands(); }, false);
}

double KernelRunner::slowness() {
  const Burst run = yardstick(false);
  return run ? std::max(1.0,
                        run() / plan_request(kYardstick, device_.facts(), {.workspace_limit = 0}).seconds)
             : 1;
}

Burst KernelRunner::yardstick(bool gives_whole_burst) {
  if (device_.facts().kind == DeviceKind::software) return {};
  constexpr uint64_t kBytes = kYardstickSide * kYardstickSide * sizeof(float);
  const auto operands = [memory = std::make_shared<Buffer>(harness::filled(device_, 2 * kBytes, 0))] {
    Operands all;
    all[Operand::a] = all[Operand::b] = {memory->address(), kBytes};
    all[Operand::d] = memory->span(kBytes);
    return all;
  };
  return burst_of(device_.prepare(kYardstick, {.workspace_limit = 0}), operands, gives_whole_burst);
}

}  // namespace anygemm::host::tune
