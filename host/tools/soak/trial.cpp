#include "host/tools/soak/trial.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <span>
#include <sstream>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/reference/product.h"
#include "host/managed/gpu_timer.h"

namespace anygemm::host::stress {
namespace {

using std::to_string;

constexpr uint32_t kNan = 0xFFFFFFFF;
constexpr uint64_t kWordBytes = 4;
constexpr uint64_t kVectorBytes = 16;
constexpr uint64_t kLineBytes =
    256;  // Results, their shift and the copies of the weights keep this alignment.
constexpr uint64_t kMarksOffset = 64;
static_assert(sizeof(Findings) <= kMarksOffset);

// A comparison reads the expected result once for the whole ring, and small products share its launch.
constexpr uint64_t kWantedSlots = 12;
constexpr uint64_t kMostSlots = 64;
constexpr uint64_t kSmallRingBytes = uint64_t{64} << 20U;
constexpr uint64_t kLargestRingBytes = uint64_t{4} << 30U;
constexpr uint64_t kSlabBytes = uint64_t{256} << 20U;

// A batch aims at this share of the budget, which leaves room for a clock that falls.
constexpr double kBudgetShare = 0.25;
// Whatever the budget, a longer one would gain nothing, and delay a stop.
constexpr double kLongestBatchSeconds = 0.025;
// An idle device waits while the first batch is recorded, so batches start small and double.
constexpr size_t kFirstBatch = 2 * kMostSlots;
constexpr size_t kLargestBatch = 4096;
constexpr double kShortestProductSeconds = 1e-6;

std::string value_text(uint32_t bits) {
  std::ostringstream text;
  text.precision(9);
  text << std::bit_cast<float>(bits) << " (0x" << std::hex << bits << ")";
  return text.str();
}

std::string describe(const Mismatch& mismatch) {
  const uint32_t flipped = mismatch.found_bits ^ mismatch.expected_bits;
  std::string text = "row " + to_string(mismatch.row) + ", column " + to_string(mismatch.column) +
                     " of product " + to_string(mismatch.product) + " is " + value_text(mismatch.found_bits) +
                     ", not " + value_text(mismatch.expected_bits);
  if (std::has_single_bit(flipped)) text += ": bit " + to_string(std::countr_zero(flipped)) + " is flipped";
  return text + ". Wrong elements: " + to_string(mismatch.wrong_elements);
}

}  // namespace

Trial::Trial(Device& device, const Comparer& comparer, ReadyShape ready, const TrialOptions& options)
    : device_(device),
      comparer_(comparer),
      ready_(std::move(ready)),
      product_(device.prepare(ready_.problem, ready_.options)),
      options_(options),
      submission_seconds_(std::min(kBudgetShare * device.limits().submission_seconds, kLongestBatchSeconds)),
      result_bytes_(ready_.result.size()),
      pitch_(round_up(result_bytes_, kLineBytes) + kLineBytes),
      most_in_batch_(kFirstBatch) {
  const Plan& plan = product_.plan();
  upload_inputs();
  expected_ = device.allocate(round_up(result_bytes_, kVectorBytes));
  device.fill(expected_, 0, expected_.bytes(), kNan);
  first_operands_[Operand::a] = ready_.weights->on_device.span();
  first_operands_[Operand::b] = ready_.activations->on_device.span();
  first_operands_[Operand::d] = expected_.span();
  if (plan.workspace_bytes != 0 && !options.always_enqueue) {
    workspace_ = device.allocate(plan.workspace_bytes);
    first_operands_[Operand::workspace] = workspace_.span();
  }
  set_pace(device.run(product_, first_operands_));
  start_check();
  allocate_ring();
  copy_weights();
}

void Trial::upload_inputs() {
  const auto uploaded = [&](const Input& input) {
    Buffer buffer = device_.allocate(input.bytes.size());
    device_.upload(buffer, 0, input.bytes);
    return buffer;
  };
  if (ready_.activations->on_device.bytes() == 0)
    ready_.activations->on_device = uploaded(*ready_.activations);
  if (ready_.weights->on_device.bytes() != 0) return;
  Buffer weights = uploaded(*ready_.weights);
  if (is_quantized(ready_.shape.weights)) {
    const CompiledPacking packing =
        device_.prepare_packing(problem_of(ready_.shape), Operand::a, Direction::pack);
    Buffer packed = device_.allocate(packing.packed_bytes);
    Operands operands;
    operands[Operand::a] = weights.span();
    operands[Operand::d] = packed.span();
    device_.run(packing.product, operands);
    weights = std::move(packed);
  }
  ready_.weights->on_device = std::move(weights);
}

void Trial::start_check() {
  device_.download(expected_, 0, ready_.result);
  check_ = std::async(std::launch::async,
                      [problem = problem_of(ready_.shape), &a = ready_.weights->bytes,
                       &b = ready_.activations->bytes, d = std::move(ready_.result)]() mutable {
                        const std::vector<std::byte> result =
                            std::move(d);  // Freed on this thread, which the device does not await.
                        Operands operands;
                        operands[Operand::a] = host_span(a);
                        operands[Operand::b] = host_span(b);
                        operands[Operand::d] = host_span(result);
                        return check_gemm(problem, operands);
                      });
}

uint64_t Trial::spare_bytes() const {
  return options_.memory_bytes - std::min(options_.memory_bytes, device_.counters().allocated_bytes);
}

void Trial::allocate_ring() {
  const uint64_t room =
      std::min({spare_bytes() / 2, device_.memory_limits().allocation_bytes, kLargestRingBytes});
  slots_ = std::clamp(kSmallRingBytes / pitch_, kWantedSlots, kMostSlots);
  slots_ = std::clamp<uint64_t>(room / pitch_, 1, slots_);
  while (ring_.bytes() == 0) {
    try {
      ring_ = device_.allocate(slots_ * pitch_);
    } catch (const Error& error) {
      // Other programs may hold much of the memory.
      if (error.failure() != Failure::out_of_memory || slots_ == 1) throw;
      slots_ /= 2;
    }
  }
  device_.fill(ring_, 0, ring_.bytes(), kNan);
  findings_ = device_.allocate(kMarksOffset + slots_ * kWordBytes);
  device_.fill(findings_, 0, findings_.bytes(), 0);
}

void Trial::copy_weights() {
  const Buffer& original = ready_.weights->on_device;
  weight_copies_.push_back(original.span());
  const uint64_t pitch = round_up(original.bytes(), kLineBytes);
  const uint64_t most_in_slab =
      std::max<uint64_t>(std::min(kSlabBytes, device_.memory_limits().allocation_bytes) / pitch, 1);
  const DeviceHandles& handles = device_.handles();
  const auto copy_buffer =
      ANYGEMM_FIND(entry_points(handles.physical_device, handles.device), vkCmdCopyBuffer);
  for (uint64_t left = std::min(options_.fill_bytes, spare_bytes()) / pitch; left != 0;) {
    const uint64_t count = std::min(left, most_in_slab);
    try {
      slabs_.push_back(device_.allocate(count * pitch));
    } catch (const Error& error) {
      if (error.failure() != Failure::out_of_memory) throw;
      // The device is full. One slab goes back, since the driver needs memory for its commands.
      if (!slabs_.empty()) {
        weight_copies_.resize(weight_copies_.size() - slabs_.back().bytes() / pitch);
        slabs_.pop_back();
      }
      return;
    }
    const Buffer& slab = slabs_.back();
    for (uint64_t copy = 0; copy < count; ++copy) {
      const VkBufferCopy region{.dstOffset = copy * pitch, .size = original.bytes()};
      device_.submit(
          [&](VkCommandBuffer commands) {
            copy_buffer(commands, original.handle(), slab.handle(), 1, &region);
          },
          comparer_.estimated_seconds(2 * region.size));
      weight_copies_.push_back({.address = slab.address() + region.dstOffset, .bytes = region.size});
    }
    left -= count;
  }
}

void Trial::set_pace(double product_seconds) {
  product_seconds_ = std::max(product_seconds, kShortestProductSeconds);
  // Only Device::enqueue slices a product, and only it follows the ramp from idle up to a load limit.
  is_batched_ = !options_.always_enqueue &&
                product_seconds_ <= kBudgetShare * device_.limits().submission_seconds &&
                device_.ramped_load_percent() == device_.limits().load_percent;
}

uint64_t Trial::result_offset(uint64_t repeat) const {
  return repeat % slots_ * pitch_ + repeat / slots_ % 2 * kLineBytes;
}

// Repeat r is product r + 1.
Operands Trial::operands_of(uint64_t repeat) const {
  Operands operands = first_operands_;
  operands[Operand::a] = weight_copies_[(repeat + 1) % weight_copies_.size()];
  operands[Operand::d] = {.address = ring_.address() + result_offset(repeat), .bytes = result_bytes_};
  if (is_batched_) {
    operands[Operand::marks] = {.address = findings_.address() + kMarksOffset + repeat % slots_ * kWordBytes,
                                .bytes = kWordBytes};
  }
  return operands;
}

void Trial::add_repeat() {
  if (is_batched_) {
    add(repeats_, product_seconds_);
  } else {
    submit_batch();
    device_.enqueue(product_, operands_of(repeats_));
  }
  if (++repeats_ % slots_ == 0) add_comparisons();
}

void Trial::add_comparisons() {
  if (compared_ == repeats_) return;
  const uint64_t count = repeats_ - compared_;
  Comparison comparison{
      .expected = expected_.address(),
      .results = ring_.address() + result_offset(compared_),
      .marks = findings_.address() + kMarksOffset + compared_ % slots_ * kWordBytes,
      .findings = findings_.address(),
      .pitch = pitch_,
      .count = static_cast<uint32_t>(count),
      .first_product = static_cast<uint32_t>(compared_ + 1),
      .words = static_cast<uint32_t>(result_bytes_ / kWordBytes),
      .edge_vectors = kLineBytes / kVectorBytes,
      // Device::enqueue counts a product's workgroups itself.
      .workgroups_each = is_batched_ ? static_cast<uint32_t>(product_.plan().workgroups) : 0};
  const uint64_t vectors = divide_up(result_bytes_, kVectorBytes);
  const double seconds = comparer_.estimated_seconds((count + 1) * result_bytes_);
  const auto parts = static_cast<uint64_t>(seconds / submission_seconds_) + 1;
  const uint64_t length = divide_up(vectors, parts);
  for (uint64_t first = 0; first < vectors; first += length) {
    comparison.first_vector = static_cast<uint32_t>(first);
    comparison.end_vector = static_cast<uint32_t>(std::min(first + length, vectors));
    comparing_workgroups_ += comparer_.workgroups(comparison);
    add(comparison, seconds / static_cast<double>(parts));
  }
  compared_ = repeats_;
}

void Trial::add(const Command& command, double seconds) {
  if (batch_seconds_ + seconds > submission_seconds_ || batch_.size() >= most_in_batch_) submit_batch();
  batch_.push_back(command);
  batch_seconds_ += seconds;
}

void Trial::record_batch(VkCommandBuffer commands, GpuTimer* timer) {
  const Plan& plan = product_.plan();
  const auto trace = [&](std::string_view kernel, uint32_t workgroups) {
    if (timer != nullptr) timer->end_kernel(commands, kernel, workgroups);
  };
  const CompiledPlan::AfterDispatch trace_dispatch = [&](const Dispatch& dispatch) {
    trace(plan.pipelines[dispatch.pipeline].module, dispatch.workgroups);
  };
  for (const Command& command : batch_) {
    if (&command != batch_.data()) comparer_.record_barrier(commands);
    if (const auto* comparison = std::get_if<Comparison>(&command)) {
      comparer_.record(commands, *comparison);
      trace("compare", comparer_.workgroups(*comparison));
    } else {
      const Operands operands = operands_of(std::get<uint64_t>(command));
      product_.record_dispatches(0, plan.dispatches.size(), commands, std::span(&operands, 1),
                                 trace_dispatch);
    }
  }
  batch_.clear();
  batch_seconds_ = 0;
}

void Trial::submit_batch() {
  if (batch_.empty()) return;
  device_.submit(
      "repeats", [this](const Recording& recording) { record_batch(recording.commands, recording.timer); },
      batch_seconds_);
  most_in_batch_ = std::min(2 * most_in_batch_, kLargestBatch);
}

void Trial::repeat(double seconds) {
  const auto count = std::max<uint64_t>(static_cast<uint64_t>(std::max(seconds, 0.0) / product_seconds_), 1);
  // The queue may be shared with other threads, and a submission may take longer than its product.
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (uint64_t i = 0; i == 0 || (i < count && std::chrono::steady_clock::now() < end); ++i) add_repeat();
}

double Trial::time_alone() {
  double seconds = 0;
  if (is_batched_) {
    // One tiny product would be timed together with the start of its submission, so they get a whole turn.
    const auto most = std::max<uint64_t>(static_cast<uint64_t>(submission_seconds_ / product_seconds_), 1);
    while (most >= slots_ && repeats_ % slots_ != 0) add_repeat();
    add_comparisons();
    submit_batch();
    const uint64_t count = std::min(most, slots_ - repeats_ % slots_);
    for (uint64_t i = 0; i < count; ++i) batch_.emplace_back(repeats_++);
    seconds = device_.time([this](VkCommandBuffer commands) { record_batch(commands, nullptr); },
                           product_seconds_ * static_cast<double>(count));
    seconds /= static_cast<double>(count);
  } else {
    submit_batch();
    seconds = device_.run(product_, operands_of(repeats_++));
  }
  add_comparisons();
  most_in_batch_ = kFirstBatch;
  set_pace(seconds);
  return product_seconds_;
}

void Trial::verify() {
  add_comparisons();
  submit_batch();
  Findings findings;
  device_.download(findings_, 0, std::as_writable_bytes(std::span(&findings, 1)));
  most_in_batch_ = kFirstBatch;

  std::optional<Mismatch> mismatch;
  if (findings.has_mismatch != 0) mismatch = mismatch_of(findings);
  // A comparison that was dropped leaves marks behind, which would blame a later product.
  if (findings.workgroups_ended != comparing_workgroups_) {
    throw SoakFault(Outcome::dropped_work,
                    "a comparison of the products up to " + to_string(repeats_) + " did not all run");
  }
  if (findings.has_dropped != 0) {
    throw SoakFault(Outcome::dropped_work,
                    "product " + to_string(product_numbered(findings.dropped_product)) + " ran " +
                        to_string(findings.workgroups_ran) + " of its " +
                        to_string(findings.workgroups_expected) + " workgroups",
                    mismatch);
  }
  if (!mismatch) return;
  finish_check();  // If the first result is the wrong one, that is what to report.
  throw SoakFault(Outcome::wrong_result, describe(*mismatch), mismatch);
}

uint64_t Trial::product_numbered(uint32_t low_bits) const {
  return repeats_ - (static_cast<uint32_t>(repeats_) - low_bits);
}

Mismatch Trial::mismatch_of(const Findings& findings) const {
  const uint64_t product = product_numbered(findings.product);
  return {.product = product,
          .row = findings.index % ready_.shape.m,
          .column = findings.index / ready_.shape.m,
          .found_bits = findings.found,
          .expected_bits = findings.expected,
          .wrong_elements = findings.wrong_words,
          .weights_copy = product % weight_copies_.size()};
}

bool Trial::is_checking() const {
  return check_.valid() && check_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Trial::finish_check() {
  if (!check_.valid()) return;
  const CheckResult result = check_.get();
  if (result.passed()) return;
  const Mismatch mismatch{.row = result.worst.row,
                          .column = result.worst.column,
                          .found_bits = std::bit_cast<uint32_t>(static_cast<float>(result.worst.found)),
                          .expected_bits = std::bit_cast<uint32_t>(static_cast<float>(result.worst.expected)),
                          .wrong_elements = result.failures};
  throw SoakFault(Outcome::wrong_result, "by the CPU's reference, " + describe(mismatch), mismatch);
}

uint64_t Trial::weight_bytes_read() const {
  return std::min<uint64_t>(products(), weight_copies_.size()) * weight_copies_.front().bytes;
}

}  // namespace anygemm::host::stress
