#include "host/tools/soak/trial.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <span>
#include <sstream>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/managed/submission/gpu_timer.h"
#include "host/tools/harness/tool_kernel.h"

namespace anygemm::host::soak {
namespace {

using harness::Findings;
using harness::kBudgetShare;
using harness::Role;
using std::to_string;

constexpr uint64_t kWordBytes = 4;
constexpr uint64_t kVectorBytes = 16;
// From one of a slot's two offsets to the other.
constexpr uint64_t kShiftBytes = harness::kBlockAlignment;

struct Tally {
  uint32_t marks = 0;  // The comparisons' own completion counter, so that none is dropped unnoticed.
  Findings findings;
};

// A comparison reads the expected result once for the whole ring, and small results share its launch.
constexpr uint64_t kWantedSlots = 12;
constexpr uint64_t kMostSlots = 64;
constexpr uint64_t kSmallRingBytes = uint64_t{64} << 20U;
constexpr uint64_t kLargestRingBytes = uint64_t{4} << 30U;

// Whatever the budget, a longer batch would gain nothing, and delay a stop.
constexpr double kLongestBatchSeconds = 0.025;
// An idle device waits while the first batch is recorded, so batches start small and double.
constexpr size_t kFirstBatch = 2 * kMostSlots;
constexpr size_t kLargestBatch = 4096;
constexpr double kShortestRunSeconds = 1e-6;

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

Trial::Trial(Device& device, PreparedWorkload prepared, const TrialOptions& options)
    : device_(device),
      inputs_(prepared.inputs),
      harness_(device),
      compiled_(device.prepare(prepared.request, prepared.options)),
      options_(options),
      submission_seconds_(std::min(kBudgetShare * device.limits().submission_seconds, kLongestBatchSeconds)),
      result_bytes_(prepared.result.size()),
      slot_bytes_(round_up(result_bytes_, kShiftBytes) + kShiftBytes),
      most_in_batch_(kFirstBatch) {
  harness_.load({device, inputs_, *prepared.weights, *prepared.activations});
  *prepared.weights = weights();
  *prepared.activations = harness_.inputs()[Role::activations];
  if (!options.always_enqueue) harness_.reserve_workspace(compiled_.plan());
  set_pace(harness_.run_for_check(compiled_));
  harness_.download(prepared.result);
  check_ = std::async(std::launch::async, [inputs = inputs_, result = std::move(prepared.result)]() mutable {
    // The result is freed on this thread, for which the device does not wait.
    return inputs.check(std::exchange(result, {}));
  });
  allocate_ring();
  copy_weights();
}

uint64_t Trial::spare_bytes() const {
  return options_.memory_bytes - std::min(options_.memory_bytes, device_.counters().allocated_bytes);
}

void Trial::allocate_ring() {
  const uint64_t room =
      std::min({spare_bytes() / 2, device_.memory_limits().allocation_bytes, kLargestRingBytes});
  slots_ = std::clamp(kSmallRingBytes / slot_bytes_, kWantedSlots, kMostSlots);
  slots_ = std::clamp<uint64_t>(room / slot_bytes_, 1, slots_);
  while (ring_.bytes() == 0) {
    try {
      ring_ = device_.allocate(slots_ * slot_bytes_);
    } catch (const Error& error) {
      // Other programs may hold much of the memory.
      if (error.failure() != Failure::out_of_memory || slots_ == 1) throw;
      slots_ /= 2;
    }
  }
  device_.fill(ring_, 0, ring_.bytes(), harness::kPoisonWord);
  tally_ = harness::filled(device_, sizeof(Tally) + (slots_ * kWordBytes), 0);
}

void Trial::copy_weights() {
  const uint64_t stride = round_up(weights().original().bytes(), harness::kBlockAlignment);
  try {
    harness_.inputs()[Role::weights].add_copies(device_,
                                                std::min(options_.fill_bytes, spare_bytes()) / stride);
  } catch (const Error& error) {
    // If the device is full, the copies that fitted will do.
    if (error.failure() != Failure::out_of_memory) throw;
  }
}

void Trial::set_pace(double run_seconds) {
  run_seconds_ = std::max(run_seconds, kShortestRunSeconds);
  // Only Device::enqueue slices a run, and only it follows the ramp from idle up to a load limit.
  is_batched_ = !options_.always_enqueue &&
                run_seconds_ <= kBudgetShare * device_.limits().submission_seconds &&
                device_.ramped_load_percent() == device_.limits().load_percent;
}

uint64_t Trial::result_address(uint64_t repeat) const {
  return ring_.address() + (repeat % slots_ * slot_bytes_) + (repeat / slots_ % 2 * kShiftBytes);
}

uint64_t Trial::marks_address(uint64_t repeat) const {
  return tally_.address() + sizeof(Tally) + (repeat % slots_ * kWordBytes);
}

// Repeat r is run r + 1.
Operands Trial::operands_of(uint64_t repeat) const {
  Operands operands = harness_.operands(repeat + 1);
  operands[Operand::d] = {result_address(repeat), result_bytes_};
  if (is_batched_) operands[Operand::marks] = {marks_address(repeat), kWordBytes};
  return operands;
}

const CompiledPlan& Trial::comparison_of(uint32_t count) {
  if (!comparisons_.contains(count)) {
    const PlanOptions options{.slice_seconds = submission_seconds_,
                              .load_percent = device_.limits().load_percent};
    comparisons_.emplace(
        count, device_.context().prepare(harness::comparison_kernel(device_, result_bytes_, count), options));
  }
  return comparisons_.at(count);
}

void Trial::add_repeat() {
  if (is_batched_) {
    add(repeats_, run_seconds_);
  } else {
    submit_batch();
    device_.enqueue(compiled_, operands_of(repeats_));
  }
  if (++repeats_ % slots_ == 0) add_comparisons();
}

void Trial::add_comparisons() {
  if (compared_ == repeats_) return;
  const harness::Comparison arguments{
      .expected = harness_.result().address(),
      .results = result_address(compared_),
      .findings = tally_.address() + offsetof(Tally, findings),
      .result_marks = marks_address(compared_),
      .stride = slot_bytes_,
      .count = static_cast<uint32_t>(repeats_ - compared_),
      .first_run = static_cast<uint32_t>(compared_ + 1),
      .words = static_cast<uint32_t>(result_bytes_ / kWordBytes),
      .edge_vectors = kShiftBytes / kVectorBytes,
      // Device::enqueue counts a run's workgroups itself.
      .workgroups_each = is_batched_ ? static_cast<uint32_t>(compiled_.plan().workgroups) : 0};
  const CompiledPlan& compiled = comparison_of(arguments.count);
  comparing_workgroups_ += static_cast<uint32_t>(compiled.plan().workgroups);
  for (const Slice& slice : compiled.plan().slices)
    add(ComparisonSlice{&compiled, slice, arguments}, slice.seconds);
  compared_ = repeats_;
}

void Trial::add(const Command& command, double seconds) {
  if (batch_seconds_ + seconds > submission_seconds_ || batch_.size() >= most_in_batch_) submit_batch();
  batch_.push_back(command);
  batch_seconds_ += seconds;
}

void Trial::record_batch(VkCommandBuffer commands, GpuTimer* timer) {
  const auto record = [&](const CompiledPlan& compiled, size_t first, size_t count,
                          const Operands& operands) {
    compiled.record_dispatches(
        first, count, commands, std::span(&operands, 1), [&](const Dispatch& dispatch) {
          if (timer != nullptr)
            timer->end_kernel(commands, compiled.plan().pipelines[dispatch.pipeline].module,
                              dispatch.workgroups);
        });
  };
  harness::record_back_to_back(device_, commands, batch_.size(), [&](size_t index) {
    if (const auto* comparison = std::get_if<ComparisonSlice>(&batch_[index])) {
      Operands operands = harness::with_arguments(comparison->arguments);
      operands[Operand::marks] = {tally_.address() + offsetof(Tally, marks), kWordBytes};
      record(*comparison->compiled, comparison->slice.first_dispatch, comparison->slice.dispatch_count,
             operands);
    } else {
      record(compiled_, 0, compiled_.plan().dispatches.size(),
             operands_of(std::get<uint64_t>(batch_[index])));
    }
  });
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
  const auto count = std::max<uint64_t>(static_cast<uint64_t>(std::max(seconds, 0.0) / run_seconds_), 1);
  // The queue may be shared with other threads, and a submission may take longer than its run.
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (uint64_t i = 0; i == 0 || (i < count && std::chrono::steady_clock::now() < end); ++i) add_repeat();
}

double Trial::time_alone() {
  double seconds = 0;
  if (is_batched_) {
    // One tiny run would be timed together with the start of its submission, so a whole turn of the ring is
    // timed.
    const auto most = std::max<uint64_t>(static_cast<uint64_t>(submission_seconds_ / run_seconds_), 1);
    while (most >= slots_ && repeats_ % slots_ != 0) add_repeat();
    add_comparisons();
    submit_batch();
    const uint64_t count = std::min(most, slots_ - repeats_ % slots_);
    for (uint64_t i = 0; i < count; ++i) batch_.emplace_back(repeats_++);
    seconds = device_.time([this](VkCommandBuffer commands) { record_batch(commands, nullptr); },
                           run_seconds_ * static_cast<double>(count));
    seconds /= static_cast<double>(count);
  } else {
    submit_batch();
    seconds = device_.run(compiled_, operands_of(repeats_++));
  }
  add_comparisons();
  most_in_batch_ = kFirstBatch;
  set_pace(seconds);
  return run_seconds_;
}

void Trial::verify() {
  add_comparisons();
  submit_batch();
  Tally tally;
  device_.download(tally_, 0, std::as_writable_bytes(std::span(&tally, 1)));
  const Findings& findings = tally.findings;
  most_in_batch_ = kFirstBatch;

  std::optional<Mismatch> mismatch;
  if (findings.has_mismatch != 0) mismatch = mismatch_of(findings);
  // A comparison that was dropped leaves completion counters set, which would blame a later run.
  if (tally.marks != comparing_workgroups_) {
    throw SoakFault(Outcome::dropped_work,
                    "a comparison of the products up to " + to_string(repeats_) + " did not all run");
  }
  if (findings.has_dropped != 0) {
    throw SoakFault(Outcome::dropped_work,
                    "product " + to_string(run_numbered(findings.dropped_run)) + " ran " +
                        to_string(findings.workgroups_ran) + " of its " +
                        to_string(findings.workgroups_expected) + " workgroups",
                    mismatch);
  }
  if (!mismatch) return;
  finish_check();  // If the first result is the wrong one, that is what to report.
  throw SoakFault(Outcome::wrong_result, describe(*mismatch), mismatch);
}

uint64_t Trial::run_numbered(uint32_t low_bits) const {
  return repeats_ - (static_cast<uint32_t>(repeats_) - low_bits);
}

Mismatch Trial::mismatch_of(const Findings& findings) const {
  const uint64_t run = run_numbered(findings.run);
  const auto [row, column] = inputs_.workload().position_of(findings.index);
  return {.product = run,
          .row = row,
          .column = column,
          .found_bits = findings.found,
          .expected_bits = findings.expected,
          .wrong_elements = findings.wrong_words,
          .weights_copy = run % weights().copies()};
}

bool Trial::is_checking() const {
  return check_.valid() && check_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void Trial::finish_check() {
  if (!check_.valid()) return;
  const CheckResult result = check_.get();
  if (result.passed()) return;
  // As in Workload::position_of, a row of an attention has all of a query's heads.
  const auto* attention = std::get_if<Attention>(&compiled_.request());
  const uint64_t first_column = attention != nullptr ? result.worst.batch[0] * attention->value_dim : 0;
  const Mismatch mismatch{.row = result.worst.row,
                          .column = first_column + result.worst.column,
                          .found_bits = std::bit_cast<uint32_t>(static_cast<float>(result.worst.found)),
                          .expected_bits = std::bit_cast<uint32_t>(static_cast<float>(result.worst.expected)),
                          .wrong_elements = result.failures};
  throw SoakFault(Outcome::wrong_result, "by the CPU's reference, " + describe(mismatch), mismatch);
}

uint64_t Trial::weight_bytes_read() const {
  return std::min(runs(), weights().copies()) * weights().original().bytes();
}

}  // namespace anygemm::host::soak
