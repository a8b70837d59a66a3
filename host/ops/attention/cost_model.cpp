#include "host/ops/attention/cost_model.h"

#include <algorithm>

#include "host/core/arithmetic.h"

namespace anygemm::host {
namespace {

constexpr double kLaunchSeconds = 2.5e-6;
constexpr double kWaitSeconds = 0.5e-6;  // For one load from memory.
constexpr double kItemWaits = 6;

}  // namespace

AttentionCosts::AttentionCosts(const AttentionKernel& kernel, const Attention& attention,
                               const Target& target)
    : units_(target.compute_units()),
      memory_rate_(target.quirks.memory_bytes_per_second_per_unit * static_cast<double>(units_)) {
  const AttentionFootprint footprint = footprint_of(kernel, attention, target);
  const ComputeUnitResources& room = target.quirks.room;
  const uint32_t shared =
      room.shared_kibibytes != 0 ? room.shared_kibibytes * 1024 : 4 * target.facts.shared_memory_bytes;
  resident_ = units_ * std::max(std::min({room.registers / (footprint.registers * footprint.threads),
                                          room.threads / footprint.threads, shared / footprint.shared_bytes}),
                                1U);

  const auto key_dim = static_cast<double>(attention.key_dim);
  const auto value_dim = static_cast<double>(attention.value_dim);
  const double rows = kernel.rows();
  const double step = kernel.step;
  if (kernel.uses_matrix_units) {
    const double flops =
        2 * step * (rows * (key_dim * kernel.value_groups + value_dim + 64) + 24 * (key_dim + value_dim));
    step_work_ = flops / target.quirks.matrix_flops_per_unit * (kernel.row_fragments == 1 ? 1.05 : 0.95) *
                 (1 + 0.03 * 64 / step + 0.03);
    step_work_ += footprint.streamed_bytes * kernel.value_groups * 16.0 / target.quirks.matrix_flops_per_unit;
  } else {
    step_work_ = 2 * step * (rows * 2 + 3) * (key_dim + value_dim + 32) / target.quirks.scalar_flops_per_unit;
  }
  step_latency_ = std::max(step_work_ * 1.1, kWaitSeconds * (kernel.uses_matrix_units ? 1.5 : 2.5));
  const auto row_bytes = static_cast<double>(bytes_of(attention.k.type, attention.key_dim) +
                                             bytes_of(attention.v.type, attention.value_dim));
  // The tiles of a key head run together, and all but one find its keys in a cache.
  const auto tiles = static_cast<double>(divide_up(attention.queries * attention.group(), kernel.rows()));
  step_memory_ = step * row_bytes / memory_rate_ / std::min(tiles, 16.0);
  item_work_ = 4 * rows * (key_dim + value_dim) / (2 * target.quirks.memory_bytes_per_second_per_unit);
}

double AttentionCosts::main_seconds(uint64_t items, uint64_t steps, uint64_t workgroups) const {
  const auto each = static_cast<double>(steps);
  const double by_work = static_cast<double>(divide_up(items, units_)) * (each * step_work_ + item_work_);
  const double by_latency = static_cast<double>(divide_up(items, std::min(workgroups, resident_))) *
                            (each * step_latency_ + item_work_ + kItemWaits * kWaitSeconds);
  const double by_memory = static_cast<double>(items) * each * step_memory_ + kItemWaits * kWaitSeconds;
  return kLaunchSeconds + std::max({by_work, by_latency, by_memory});
}

double AttentionCosts::pass_seconds(double bytes, uint64_t waits) const {
  return kLaunchSeconds + (bytes / memory_rate_) + (static_cast<double>(waits) * kWaitSeconds);
}

}  // namespace anygemm::host
