#include "host/ops/attention/cost_model.h"

#include <algorithm>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/ops/attention/fixed_point.h"

namespace anygemm::host {
namespace {

// A family's costs, by least squares on 2,090 timings of an H100. They count operations at the rates in the
// table of quirks, and so carry over roughly to other devices. Only multiply_add runs on matrix units.
struct FamilyCosts {
  double multiply_add;  // Of one row, key and element of a head.
  double weigh;         // Of one row and key.
  double load;          // Of one key and element.
  double dequantize;    // Likewise.
  double step_wait;     // In seconds, as is the next.
  double item_wait;
  double item_steps;  // What the first step's rare work adds.
};
constexpr FamilyCosts kMatrixCosts{1.74, 16.6, 4.08, 10.1, 0.35e-6, 1.95e-6, 0.68};
constexpr FamilyCosts kScalarCosts{3.44, 227, 7.84, 8.27, 0.56e-6, 0.04e-6, 1.26};
// The fixed-point kernels' two visits together, scaled to about 90 timings of an H200 with heads of 128.
constexpr FamilyCosts kFixedMatrixCosts{4.2, 133, 5.6, 0, 1e-6, 4e-6, 0};
constexpr FamilyCosts kFixedScalarCosts{4, 270, 32, 20, 1e-6, 5e-6, 0};
constexpr double kPackedByteCost = 6, kPackWaits = 6;
constexpr double kStreamedByteCost = 3.34;
// A workgroup of this many invocations, alone on a compute unit, takes as long as its share of a full one.
constexpr double kFillingThreads = 170;
// Nothing overlaps the softmax of a workgroup that has a compute unit to itself.
constexpr double kLoneWorkgroupCost = 1.04;
// Against the device's rate: of the queries and the results, of the cache, and of a pass.
constexpr double kRowBytesCost = 2.21;
constexpr double kCacheBytesCost = 1.16;
constexpr double kPassBytesCost = 0.6;
constexpr double kMainLaunchSeconds = 4.4e-6;
constexpr double kPassLaunchSeconds = 2.9e-6;
constexpr double kPassWaitSeconds = 0.55e-6;
// So many tiles of a key head run together, and all but one find its keys in a cache.
constexpr double kMostSharers = 64;

// Compilers take more registers than the footprint counts, and for matrix units all that they may.
uint64_t workgroups_per_unit(const AttentionKernel& kernel, const AttentionFootprint& footprint,
                             const Target& target) {
  constexpr uint32_t kMostRegisters = 255;
  const ComputeUnitResources& room = target.quirks.room;
  const uint32_t shared =
      room.shared_kibibytes != 0 ? room.shared_kibibytes * 1024 : 4 * target.facts.shared_memory_bytes;
  uint32_t registers = std::min(footprint.registers * 6 / 5, kMostRegisters);
  // RADV fits a matrix kernel's footprint of 208 in 192.
  if (kernel.uses_matrix_units)
    registers = target.quirks.least_occupancy != 0 ? footprint.registers * 12 / 13 : kMostRegisters;
  return std::max(std::min({room.registers / (registers * footprint.threads),
                            room.threads / footprint.threads, shared / footprint.shared_bytes}),
                  1U);
}

}  // namespace

AttentionCosts::AttentionCosts(const AttentionKernel& kernel, const Attention& attention,
                               const Target& target)
    : units_(target.compute_units()),
      memory_rate_(target.quirks.memory_bytes_per_second_per_unit * static_cast<double>(units_)),
      block_bytes_(static_cast<double>(packed_step_bytes(kernel, attention))) {
  const AttentionFootprint footprint = footprint_of(kernel, attention, target);
  resident_ = units_ * workgroups_per_unit(kernel, footprint, target);

  const FamilyCosts& costs = kernel.uses_matrix_units
                                 ? (kernel.is_fixed_point ? kFixedMatrixCosts : kMatrixCosts)
                                 : (kernel.is_fixed_point ? kFixedScalarCosts : kScalarCosts);
  const auto key_dim = static_cast<double>(attention.key_dim);
  const auto value_dim = static_cast<double>(attention.value_dim);
  const double quantized_dim =
      (is_quantized(attention.k.type) ? key_dim : 0) + (is_quantized(attention.v.type) ? value_dim : 0);
  const double rows = kernel.rows();
  // Subgroups side by side each compute all the scores of their rows.
  const double repeats = kernel.uses_matrix_units && !kernel.is_fixed_point ? kernel.value_groups : 1;
  const double scalar_rate = target.quirks.scalar_flops_per_unit;
  const double key_seconds =
      (rows * ((repeats * key_dim) + value_dim) * costs.multiply_add * (kernel.uses_dot2 ? 0.5 : 1) /
       (kernel.uses_matrix_units ? target.quirks.matrix_flops_per_unit : scalar_rate)) +
      (((rows * repeats * costs.weigh) + ((key_dim + value_dim) * costs.load) +
        (quantized_dim * costs.dequantize)) /
       scalar_rate);
  step_work_ =
      (kernel.step * key_seconds) + (repeats * footprint.streamed_bytes * kStreamedByteCost / scalar_rate);
  if (kernel.uses_matrix_units && resident_ == units_) step_work_ *= kLoneWorkgroupCost;
  step_latency_ = costs.step_wait + (step_work_ * std::min(kFillingThreads / footprint.threads, 3.0));
  item_latency_ = costs.item_wait + (costs.item_steps * step_work_);

  const auto all_rows = static_cast<double>(attention.queries * attention.group());
  item_work_ = std::min(rows, all_rows) * (key_dim + value_dim) * sizeof(float) * kRowBytesCost /
               target.quirks.memory_bytes_per_second_per_unit;
  const auto key_bytes = static_cast<double>(bytes_of(attention.k.type, attention.key_dim) +
                                             bytes_of(attention.v.type, attention.value_dim));
  step_memory_ = (kernel.is_fixed_point ? 2 : 1) * kernel.step * key_bytes * kCacheBytesCost / memory_rate_ /
                 std::min(std::ceil(all_rows / rows), kMostSharers);
}

// The workgroups of a compute unit hide part of each other's waits, and so do arithmetic and memory.
double AttentionCosts::main_seconds(uint64_t items, uint64_t steps, uint64_t workgroups) const {
  const auto each = static_cast<double>(steps);
  const auto waves = static_cast<double>(divide_up(items, std::min(workgroups, resident_)));
  const double together = std::max(static_cast<double>(divide_up(items, units_)) / waves, 1.0);
  const double computing = waves * ((each * std::hypot(step_latency_, together * step_work_)) +
                                    (item_work_ * std::sqrt(together)) + item_latency_);
  const double reading = static_cast<double>(items) * each * step_memory_;
  return kMainLaunchSeconds + std::cbrt((computing * computing * computing) + (reading * reading * reading));
}

double AttentionCosts::pack_seconds(double blocks) const {
  return pass_seconds(blocks * block_bytes_ * kPackedByteCost, kPackWaits);
}

double AttentionCosts::pass_seconds(double bytes, double waits) const {
  return kPassLaunchSeconds + (bytes * kPassBytesCost / memory_rate_) + (waits * kPassWaitSeconds);
}

}  // namespace anygemm::host
