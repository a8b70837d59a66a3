#include "host/tools/tune/rig.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/reference/check.h"
#include "host/cpu/reference/fill.h"
#include "host/cpu/reference/product.h"

namespace anygemm::host::tune {
namespace {

// Several times any GPU's last cache.
constexpr uint64_t kRotatedBytes = 200'000'000;
constexpr uint64_t kMostCopies = 64;
// A few tokens would find their experts in the cache. It is prime, so that every set meets every copy.
constexpr uint64_t kIdSets = 67;
constexpr uint64_t kPlaceAlignment = 256;
constexpr uint64_t kMostOperandBytes = uint64_t{1} << 31U;
// Of the device's memory: for one shape, and again for those that are kept.
constexpr uint64_t kMemoryShare = 3;
constexpr uint32_t kPoisonWord = 0xffffffff;
constexpr uint64_t kVectorBytes = 16;

constexpr double kBurstSeconds = 6e-4;
constexpr double kMostBurst = 128;
constexpr double kBudgetShare = 0.25;
// As the device assumes of a kernel that it has not met: it may take so many times its estimate.
constexpr double kCautiousSlowness = 16;
constexpr uint64_t kYardstickSide = 1024;

constexpr std::array kWeightOperands{Operand::a, Operand::a_scales};

size_t index_of(Operand operand) { return static_cast<size_t>(operand); }

// The shape without all that has no bearing on the bytes of A.
GemmShape weights_key(GemmShape shape) {
  shape.n = 1;
  shape.b = {.type = shape.b.type};
  shape.d_is_row_major = false;
  if (shape.experts != 0) shape.batch_count = {1, 1};
  return shape;
}

void reserve(Device& device, Buffer& buffer, uint64_t bytes) {
  if (buffer.bytes() >= bytes) return;
  buffer = {};
  buffer = device.allocate(bytes);
}

Span place_in(const Buffer& buffer, uint64_t places, uint64_t index) {
  const uint64_t bytes = buffer.bytes() / places;
  return {buffer.address() + index % places * bytes, bytes};
}

}  // namespace

struct Rig::Weights {
  Buffer a;
  Buffer scales;
  uint64_t copies = 1;
};

struct Rig::HostInputs {
  GemmShape shape;
  std::array<std::vector<std::byte>, kOperandCount> bytes;

  [[nodiscard]] std::span<const std::byte> operator[](Operand operand) const {
    return bytes.at(index_of(operand));
  }
};

struct Rig::Resident {
  Subject subject;
  std::shared_ptr<Weights> weights;
  Buffer b;
  Buffer ids;
  Buffer expected;  // Empty until a result has passed the reference's check.
  uint64_t products = 0;

  [[nodiscard]] uint64_t result_bytes() const {
    return round_up(extent_bytes(subject.problem, Operand::d), kVectorBytes);
  }
};

Rig::Rig(Device& device)
    : device_(device),
      comparer_(device, device.limits().load_percent),
      findings_(device.allocate(sizeof(stress::Findings) + kVectorBytes)) {}

Rig::~Rig() = default;

std::string Rig::why_too_large(const Subject& subject) const {
  const Problem plain = plain_problem_of(subject.shape);
  const MemoryLimits limits = device_.memory_limits();
  uint64_t total = 0;
  for (const Operand operand : {Operand::a, Operand::b, Operand::d}) {
    const uint64_t bytes = extent_bytes(plain, operand);
    if (bytes > std::min(kMostOperandBytes, limits.allocation_bytes / 2)) return "an operand is too large";
    total += 2 * bytes;
  }
  return total > limits.total_bytes / kMemoryShare ? "it needs too much of the device's memory" : "";
}

const Rig::HostInputs& Rig::host_inputs(const GemmShape& shape) {
  if (host_inputs_ && host_inputs_->shape == shape) return *host_inputs_;
  const bool keeps_weights = host_inputs_ && weights_key(host_inputs_->shape) == weights_key(shape);
  std::unique_ptr<HostInputs> inputs =
      keeps_weights ? std::move(host_inputs_) : std::make_unique<HostInputs>();
  inputs->shape = shape;
  const Problem plain = plain_problem_of(shape);
  for (const Operand operand : {Operand::a, Operand::a_scales, Operand::b, Operand::ids}) {
    if (keeps_weights && std::ranges::find(kWeightOperands, operand) != kWeightOperands.end()) continue;
    std::vector<std::byte>& bytes = inputs->bytes.at(index_of(operand));
    bytes.resize(extent_bytes(plain, operand) * (operand == Operand::ids ? kIdSets : 1));
    if (bytes.empty()) continue;
    if (operand == Operand::ids) {
      fill_ids(bytes, {.experts = shape.experts, .per_token = shape.batch_count[0]}, index_of(operand));
    } else {
      fill_operand(plain, operand, bytes, index_of(operand), Data::exact);
    }
  }
  host_inputs_ = std::move(inputs);
  return *host_inputs_;
}

// A or B, packed if the shape says so.
Buffer Rig::upload_input(const GemmShape& shape, Operand operand, uint64_t copies) {
  const HostInputs& inputs = host_inputs(shape);
  const auto uploaded = [&](Operand which, uint64_t count) {
    Buffer buffer = device_.allocate(count * round_up(inputs[which].size(), kPlaceAlignment));
    for (uint64_t copy = 0; copy < count; ++copy)
      device_.upload(buffer, buffer.bytes() / count * copy, inputs[which]);
    return buffer;
  };
  if (operand == Operand::a_scales || (operand == Operand::a ? shape.a : shape.b).form != InputForm::packed)
    return uploaded(operand, copies);

  const CompiledPacking packing = device_.prepare_packing(plain_problem_of(shape), operand, Direction::pack);
  const Buffer plain = uploaded(operand, 1);
  const Buffer scales = uploaded(Operand::a_scales, 1);
  Buffer packed = device_.allocate(copies * round_up(packing.packed_bytes, kPlaceAlignment));
  Operands operands;
  operands[operand] = plain.span();
  operands[Operand::a_scales] = scales.span();
  for (uint64_t copy = 0; copy < copies; ++copy) {
    operands[Operand::d] = place_in(packed, copies, copy);
    device_.enqueue(packing.product, operands);
  }
  return packed;
}

std::shared_ptr<Rig::Weights> Rig::load_weights(const GemmShape& shape) {
  std::weak_ptr<Weights>& known = weights_[weights_key(shape)];
  if (std::shared_ptr<Weights> weights = known.lock()) return weights;
  const MemoryLimits limits = device_.memory_limits();
  const uint64_t room = device_.facts().kind == DeviceKind::software
                            ? 0
                            : std::min({kRotatedBytes, limits.allocation_bytes / 2, limits.total_bytes / 16});
  const uint64_t copies = std::clamp<uint64_t>(room / host_inputs(shape)[Operand::a].size(), 1, kMostCopies);
  auto weights = std::make_shared<Weights>(
      Weights{upload_input(shape, Operand::a, copies), upload_input(shape, Operand::a_scales, 1), copies});
  known = weights;
  return weights;
}

void Rig::load(const Subject& subject) {
  const GemmShape& shape = subject.shape;
  const bool is_full =
      device_.counters().allocated_bytes > device_.memory_limits().total_bytes / kMemoryShare;
  // Shapes come round in turn, so the last one is the least use. Its weights may serve the next.
  std::unique_ptr<Resident> last;
  if (current_ != nullptr && is_full && current_->subject.shape != shape)
    last = std::move(residents_.extract(current_->subject.shape).mapped());
  current_ = nullptr;
  if (!residents_.contains(shape)) {
    auto resident = std::make_unique<Resident>(
        Resident{subject, load_weights(shape), upload_input(shape, Operand::b, 1)});
    const std::span ids = host_inputs(shape)[Operand::ids];
    resident->ids = device_.allocate(ids.size());
    device_.upload(resident->ids, 0, ids);
    residents_.emplace(shape, std::move(resident));
  }
  current_ = residents_.at(shape).get();
  reserve(device_, result_, current_->result_bytes());
}

void Rig::unload_all() {
  current_ = nullptr;
  residents_.clear();
  result_ = {};
  workspace_ = {};
}

Operands Rig::next_operands(Resident& resident) const {
  const uint64_t product = resident.products++;
  Operands operands;
  operands[Operand::a] = place_in(resident.weights->a, resident.weights->copies, product);
  operands[Operand::a_scales] = resident.weights->scales.span();
  operands[Operand::b] = resident.b.span();
  operands[Operand::ids] = place_in(resident.ids, kIdSets, product);
  operands[Operand::d] = result_.span();
  return operands;
}

bool Rig::matches_expected() {
  if (current_->expected.bytes() == 0) return false;
  const uint64_t bytes = current_->result_bytes();
  const auto vectors = static_cast<uint32_t>(bytes / kVectorBytes);
  const double seconds = comparer_.estimated_seconds(2 * bytes);
  const double parts =
      std::ceil(seconds / (kBudgetShare * kBudgetShare * device_.limits().submission_seconds));
  const auto part_vectors = static_cast<uint32_t>(std::ceil(vectors / parts));
  device_.fill(findings_, 0, findings_.bytes(), 0);
  uint32_t workgroups = 0;
  for (uint32_t first = 0; first < vectors; first += part_vectors) {
    // The device has checked the product's marks already, so the comparison gets a word that is zero.
    const stress::Comparison comparison{.expected = current_->expected.address(),
                                        .results = result_.address(),
                                        .marks = findings_.address() + sizeof(stress::Findings),
                                        .findings = findings_.address(),
                                        .count = 1,
                                        .words = static_cast<uint32_t>(bytes / sizeof(uint32_t)),
                                        .first_vector = first,
                                        .end_vector = std::min(vectors, first + part_vectors)};
    workgroups += comparer_.workgroups(comparison);
    device_.submit([&](VkCommandBuffer commands) { comparer_.record(commands, comparison); },
                   seconds / parts);
  }
  stress::Findings findings;
  device_.download(findings_, 0, std::as_writable_bytes(std::span(&findings, 1)));
  return findings.has_mismatch == 0 && findings.workgroups_ended == workgroups;
}

std::string Rig::check_on_host() {
  const GemmShape& shape = current_->subject.shape;
  const HostInputs& inputs = host_inputs(shape);
  std::vector<std::byte> result(current_->result_bytes());
  device_.download(result_, 0, result);
  Operands operands;
  for (size_t index = 0; index < kOperandCount; ++index)
    operands.spans.at(index) = host_span(inputs.bytes.at(index));
  operands[Operand::d] = host_span(result);
  const CheckResult check =
      check_gemm(plain_problem_of(shape), operands, {.coverage = Coverage::screened, .exact_sums = true});
  if (!check.passed()) return describe(check);
  if (current_->expected.bytes() == 0) {
    current_->expected = device_.allocate(result.size());
    device_.upload(current_->expected, 0, result);
  }
  return {};
}

// The device would slice even a short portable product, in case its data were hostile, and so time other
// pipelines than an engine's. This data is not.
bool Rig::runs_whole(const Plan& plan) const {
  const Profile& limits = device_.limits();
  return limits.load_percent == 100 && limits.max_batch == 0 &&
         kCautiousSlowness * plan.seconds <= limits.submission_seconds / 2;
}

std::vector<PipelineKey> Rig::pipelines_of(const Subject& subject, const std::string& kernel) const {
  const Profile& limits = device_.limits();
  PlanOptions options{.forced_kernel = kernel};
  const Plan whole = make_plan(subject.problem, device_.facts(), options);
  if (runs_whole(whole)) return whole.pipelines;
  options = {.forced_kernel = kernel,
             .slice_seconds = limits.submission_seconds / 2,
             .load_percent = limits.load_percent,
             .max_batch = limits.max_batch};
  std::vector<PipelineKey> pipelines;
  for (const double slowness : {1.0, kCautiousSlowness}) {
    options.slowness = slowness;
    for (const PipelineKey& key : make_plan(subject.problem, device_.facts(), options).pipelines)
      pipelines.push_back(key);
  }
  return pipelines;
}

CompiledPlan Rig::prepare(const std::string& kernel) {
  const Problem& problem = current_->subject.problem;
  const PlanOptions options{.forced_kernel = kernel};
  Plan whole = make_plan(problem, device_.facts(), options);
  return runs_whole(whole) ? device_.context().prepare(problem, options, std::move(whole))
                           : device_.prepare(problem, options);
}

double Rig::run(const CompiledPlan& product, Operands operands) {
  operands[Operand::workspace] = workspace_.span();
  if (product.options().slice_seconds != 0) return device_.run(product, operands);
  return device_.time([&](VkCommandBuffer commands) { product.record(commands, operands); },
                      kCautiousSlowness * product.plan().seconds);
}

std::string Rig::verify(const std::string& kernel) {
  const CompiledPlan product = prepare(kernel);
  reserve(device_, workspace_, product.plan().workspace_bytes);
  device_.fill(result_, 0, current_->result_bytes(), kPoisonWord);
  if (const uint64_t words = product.plan().workspace_bytes / sizeof kPoisonWord; words != 0)
    device_.fill(workspace_, 0, words * sizeof kPoisonWord, kPoisonWord);
  current_->products = 0;
  run(product, next_operands(*current_));
  // One that differs may still be right, where activations are rounded to 8 bits.
  return matches_expected() ? "" : check_on_host();
}

double Rig::time(const CompiledPlan& product, uint32_t count, double seconds_each,
                 const std::function<Operands()>& operands) {
  // Only the device can slice a long product, or follow the ramp of a load limit.
  const bool is_ramping = device_.ramped_load_percent() < device_.limits().load_percent;
  if (count == 1 || is_ramping || product.plan().slices.size() != 1) return run(product, operands());
  const auto record = [&](VkCommandBuffer commands) {
    for (uint32_t i = 0; i < count; ++i) {
      if (i != 0) comparer_.record_barrier(commands);
      Operands all = operands();
      all[Operand::workspace] = workspace_.span();
      product.record(commands, all);
    }
  };
  return device_.time(record, count * seconds_each) / count;
}

Burst Rig::burst_of(CompiledPlan product, std::function<Operands()> operands, bool gives_whole_burst) {
  reserve(device_, workspace_, product.plan().workspace_bytes);
  const double target = std::min(kBurstSeconds, kBudgetShare * device_.limits().submission_seconds);
  const double first = time(product, 1, 0, operands);
  const auto count =
      static_cast<uint32_t>(std::clamp(target / std::max(first, target / kMostBurst), 1.0, kMostBurst));
  return [=, this, product = std::move(product), operands = std::move(operands)] {
    // A ramp that idleness has reset would be timed in the kernel's place.
    while (device_.ramped_load_percent() < device_.limits().load_percent) time(product, 1, 0, operands);
    return time(product, count, first, operands) * (gives_whole_burst ? count : 1);
  };
}

Burst Rig::runner(const std::string& kernel) {
  return burst_of(
      prepare(kernel), [this] { return next_operands(*current_); }, false);
}

Burst Rig::yardstick() {
  if (device_.facts().kind == DeviceKind::software) return {};
  constexpr uint64_t kBytes = kYardstickSide * kYardstickSide * sizeof(float);
  auto memory = std::make_shared<Buffer>(device_.allocate(2 * kBytes));
  device_.fill(*memory, 0, kBytes, 0);
  const auto operands = [memory] {
    Operands all;
    all[Operand::a] = all[Operand::b] = {memory->address(), kBytes};
    all[Operand::d] = memory->span(kBytes);
    return all;
  };
  const Problem cube{.m = kYardstickSide, .n = kYardstickSide, .k = kYardstickSide};
  return burst_of(device_.prepare(cube, {.workspace_limit = 0}), operands, true);
}

}  // namespace anygemm::host::tune
