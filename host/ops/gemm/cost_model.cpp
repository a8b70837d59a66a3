#include "host/ops/gemm/cost_model.h"

#include <algorithm>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

constexpr SharedCosts kSharedCosts;

// The fit does not touch these, which bound rare cases or describe hardware.
// Portable arithmetic in integer code takes this many times as long as in the device's floating point.
constexpr double kIntegerPathFactor = 64;
// A tile that starts over takes about this many times as long: 2.7 on an H200, at 4096x32x4096 in f16.
constexpr double kRestartFactor = 3;
// A kernel of low occupancy is still chosen if all others are estimated to take this many times as long.
constexpr double kMostCaution = 2;
constexpr double kCacheLineBytes = 64;
constexpr uint64_t kMostRegisters = 255;
// So many splits double the reduce pass's start, and so many entries double the launch of the table pass.
constexpr double kSplitsPerStart = 8;
constexpr double kEntriesPerLaunch = 16;

double real(uint64_t count) { return static_cast<double>(count); }

// The time of two things that run at once, but not perfectly so.
double concurrent(double x, double y) { return std::cbrt(x * x * x + y * y * y); }

double memory_seconds(const Target& target, double bytes) {
  return bytes / (target.quirks.memory_bytes_per_second_per_unit * target.compute_units());
}

const SharedCosts& shared_costs(const Tiling& tiling) {
  return tiling.gemm.trial_costs != nullptr ? tiling.gemm.trial_costs->shared : kSharedCosts;
}

const KernelCosts& costs_of(const Tiling& tiling) {
  const KernelFamily& family = tiling.family;
  const bool is_second =
      family.has_second_costs != nullptr && family.has_second_costs(tiling.kernel, tiling.gemm);
  const KernelCosts& costs = family.costs[is_second ? 1 : 0];
  return tiling.gemm.trial_costs != nullptr ? tiling.gemm.trial_costs->kernels.at(costs.name) : costs;
}

double registers(const Tiling& tiling) {
  if (tiling.target.quirks.register_limit != 0) return real(tiling.register_demand());
  const KernelCosts& costs = costs_of(tiling);
  return real(tiling.footprint.accumulators + tiling.footprint.load_registers) +
         costs.dequantize_registers_per_fragment * tiling.kernel.fragments.m + costs.extra_registers;
}

uint64_t occupancy(const Tiling& tiling) {
  const Footprint& footprint = tiling.footprint;
  const uint64_t allocated =
      std::min(round_up(static_cast<uint64_t>(registers(tiling)), 8), kMostRegisters + 1);
  const ComputeUnitResources& room = tiling.target.quirks.room;
  const uint64_t shared_bytes = room.shared_kibibytes != 0
                                    ? uint64_t{1024} * room.shared_kibibytes
                                    : uint64_t{4} * tiling.target.facts.shared_memory_bytes;
  return std::max<uint64_t>(
      std::min({room.registers / (footprint.threads * allocated), room.threads / footprint.threads,
                shared_bytes / std::max<uint64_t>(footprint.shared_bytes, 1)}),
      1);
}

double element_size(const Storage& input) {
  return real(info(input.type).bytes) / real(info(input.type).length);
}

// With expert routing: the share of the tiles that have columns, and of the experts that are used, if the ids
// are spread evenly.
struct Usage {
  double tiles = 1;
  double experts = 1;
};

Usage usage_of(const Tiling& tiling) {
  const double experts = real(tiling.gemm.routing.experts);
  if (experts == 0) return {};
  const double columns = real(tiling.gemm.batches());
  const double used = std::min(experts * -std::expm1(-columns / experts) + 0.5, std::min(experts, columns));
  if (tiling.routes == 0) return {1, used / experts};
  const double tiles = used * std::max(1.0, columns / used / tiling.tile.n + 0.5);
  return {std::min(tiles / real(tiling.routes), 1.0), used / experts};
}

// What the portable level multiplies the time of the arithmetic by.
double portable_factor(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  if (!gemm.has_fixed_order_at(Determinism::portable)) return 1;
  const bool may_fuse = info(gemm.a.type).bytes == 2 && info(gemm.b.type).bytes == 2;
  const SharedCosts& costs = shared_costs(tiling);
  double unfused = may_fuse ? costs.portable_16_bit_factor : costs.portable_factor;
  if (gemm.has_portable_activations()) unfused = costs.portable_int8_factor;
  return unfused * (tiling.target.facts.rounds_to_nearest ? 1 : kIntegerPathFactor);
}

// What a prepacked weight takes beyond a mask and a subtraction, as a multiple of what high bits take. These
// are from an H100 and an H200.
double extra_decoding(Type format, const KernelFamily& family) {
  if (has_codebook(format)) return family.is_gemv ? 1.4 : 4;
  if (info(format).decoding == Decoding::table) return 1;
  if (format == Type::fp8_e4m3) return 0.75;
  return has_high_bits(format) ? 1 : 0;
}

}  // namespace

StepTime step_time(const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  const KernelFamily& family = tiling.family;
  const Gemm& gemm = tiling.gemm;
  const Quirks& quirks = tiling.target.quirks;
  const KernelCosts& costs = costs_of(tiling);
  const SharedCosts& common = shared_costs(tiling);
  const double k = tiling.tile.k;
  const double columns = std::max(tiling.tile.n, kernel.mma_shape.n);
  const double operand_bytes = family.operand_bytes(kernel, gemm);

  StepTime step{.wait = costs.load_wait_seconds};
  double ops = costs.step_ops_per_invocation * real(tiling.footprint.threads) +
               costs.scaling_ops_per_dot * tiling.tile.m * columns * k / kSubBlockLength;
  double shared_ops = 0;
  double fetched_bytes = 0;
  bool prefetches = kernel.family != Family::gemv ||
                    family.is_portable;  // Unaligned inputs take the checked loop, which does not.
  const auto add_input = [&](const Storage& input, bool packed, double rows, double readers) {
    const double values = std::min(rows, real(input.rows * (tiling.routes != 0 ? gemm.batches() : 1))) * k;
    if (is_quantized(input.type) && packed) {
      const TypeInfo& format = info(input.type);
      ops += values * readers *
             (costs.dequantize_ops_per_weight +
              extra_decoding(input.type, family) * costs.high_bits_ops_per_weight);
      ops += values / format.scale_length * costs.prepacked_ops_per_scale;
      fetched_bytes += values * element_size(input);
    } else if (packed) {
      const bool is_copied = &input == &gemm.b && kernel.b_copied;
      shared_ops += kernel.planes() * rows * k * readers *
                    (is_copied ? operand_bytes * costs.copied_ops_per_byte : costs.packed_ops_per_value);
      fetched_bytes += kernel.planes() * values * operand_bytes;
    } else {
      // Bytes come sixteen to a load, but matrix kernels can transpose them only one by one.
      const double int8_factor =
          input.is_row_major ? costs.int8_staging_factor : costs.int8_transposed_factor;
      const double staging = costs.staging_ops_per_value * (gemm.is_int8() ? int8_factor : 1);
      const double penalty = input.is_unaligned() ? costs.unaligned_factor : 1;
      ops += rows * k * (is_quantized(input.type) ? costs.dequantize_ops_per_weight : staging * penalty);
      shared_ops += rows * k * (family.reads_inputs_as_stored ? element_size(input) : operand_bytes) *
                    readers * costs.shared_ops_per_byte;
      // A narrow tile uses only a part of each cache line.
      const double used_bytes =
          input.is_row_major ? kCacheLineBytes : std::min(rows * element_size(input), kCacheLineBytes);
      const double waste = rows < real(input.rows) ? kCacheLineBytes / used_bytes : 1;
      fetched_bytes += values * waste * (family.fetches_bytes ? 1 : element_size(input));
      step.wait = std::max(step.wait, costs.load_wait_seconds * penalty);
      prefetches = prefetches && !input.is_unaligned();
    }
  };
  add_input(gemm.a, kernel.a_packed, tiling.tile.m, kernel.grid.n);
  add_input(gemm.b, kernel.b_packed, tiling.tile.n, kernel.grid.m);

  const double rate = family.uses_matrix_units ? quirks.matrix_flops_per_unit * 2 / operand_bytes
                                               : quirks.scalar_flops_per_unit * 4 / gemm.accumulator_bytes();
  const double issuing = costs.arithmetic_factor *
                             (kernel.split_f16 ? costs.split_f16_factor : portable_factor(tiling)) * 2 *
                             tiling.tile.m * columns * k / rate +
                         ops / quirks.scalar_flops_per_unit;
  const double fetching =
      fetched_bytes / (common.cache_rate_factor * quirks.memory_bytes_per_second_per_unit);
  step.busy = concurrent(concurrent(issuing, shared_ops / quirks.scalar_flops_per_unit), fetching);
  if (kernel.pipelined_at != 0)
    step.busy *= prefetches ? costs.pipelined_factor : costs.pipelined_unaligned_factor;
  step.busy *= 1 + common.spill_factor_per_register * std::max(registers(tiling) - kMostRegisters, 0.0);
  step.wait += common.memory_wait_seconds / real(divide_up(gemm.n, tiling.tile.n));
  step.wait *= real(tiling.footprint.loads_in_turn) / (family.is_gemv ? kernel.stages : 1);
  // A workgroup that does not prefetch waits and works in turn.
  if (!prefetches) step.wait += step.busy;
  return step;
}

namespace {

// Memory is read once for the whole GEMM, if the last cache does its work.
double least_memory_seconds(const Tiling& tiling, double share) {
  const double bytes = real(tiling.gemm.a_bytes) * usage_of(tiling).experts + real(tiling.gemm.b_bytes);
  return shared_costs(tiling).memory_factor * memory_seconds(tiling.target, bytes * share);
}

double tiles_seconds(const Tiling& tiling, uint64_t count, uint64_t workspace_bytes) {
  const uint64_t range = tiling.tiles_within(workspace_bytes, tiling.split_steps > tiling.loop_steps);
  const auto range_seconds = [&](uint64_t tiles) {
    if (tiles == 0) return 0.0;
    if (tiling.steps == 0) return reduce_seconds(tiling, tiles);
    return main_seconds(tiling, tiles, tiling.split_steps, kSaturated) +
           (tiling.takes_two_attempts(false) ? shared_costs(tiling).launch_seconds : 0) +
           (tiling.splits > 1 ? reduce_seconds(tiling, tiles) : 0);
  };
  return real(count / range) * range_seconds(range) + range_seconds(count % range);
}

}  // namespace

uint64_t resident_workgroups(const Tiling& tiling) {
  return occupancy(tiling) * tiling.target.compute_units();
}

double caution_of(const Tiling& tiling) {
  const bool takes_slower_units =
      tiling.family.multiplies_halves && prefers_int8_matrices(tiling.gemm, tiling.target);
  // That outweighs any lack of occupancy.
  const double caution = takes_slower_units ? kMostCaution * kMostCaution : 1;
  // A few tokens give little arithmetic behind which to hide the loads.
  const double least = tiling.target.quirks.least_occupancy * (has_few_tokens(tiling.gemm) ? 2.0 : 1.0);
  if (least == 0) return caution;
  return caution * std::clamp(least / real(occupancy(tiling) * tiling.footprint.threads), 1.0, kMostCaution);
}

double main_seconds(const Tiling& tiling, uint64_t tiles, uint64_t steps, uint64_t workgroups) {
  const Target& target = tiling.target;
  const KernelCosts& costs = costs_of(tiling);
  const SharedCosts& common = shared_costs(tiling);
  const StepTime& step = tiling.step;
  const double outputs = real(std::min<uint64_t>(tiling.tile.m, tiling.gemm.m) * tiling.tile.n) *
                         tiling.gemm.accumulator_bytes();
  const double accumulators = real(tiling.footprint.accumulators * tiling.footprint.threads);
  const double epilogue =
      costs.output_factor * outputs / target.quirks.memory_bytes_per_second_per_unit +
      common.epilogue_ops_per_accumulator * accumulators / target.quirks.scalar_flops_per_unit;
  // Each partial sum after an item's first starts with no load in flight.
  const double restarts = tiling.splits == 1 && tiling.partials > 1
                              ? real((tiling.partials - 1) * steps) / real(tiling.split_steps)
                              : 0;
  // The time in which one compute unit finishes so many items side by side.
  const auto wave_seconds = [&](uint64_t sharing) {
    if (sharing == 0) return 0.0;
    const double busy =
        step.busy * (real(sharing) + common.half_rate_invocations / real(tiling.footprint.threads));
    return real(steps) * concurrent(busy, step.wait) + restarts * step.wait + costs.tile_seconds +
           real(sharing) * epilogue;
  };
  const auto items = static_cast<uint64_t>(std::ceil(real(tiles * tiling.splits) * usage_of(tiling).tiles));
  const uint64_t units = std::min<uint64_t>(target.compute_units(), workgroups);
  const uint64_t sharing = std::min(occupancy(tiling), divide_up(workgroups, units));
  const uint64_t each = divide_up(items, units);
  const double on_chip = real(each / sharing) * wave_seconds(sharing) + wave_seconds(each % sharing);
  const double share =
      real(tiles) / real(tiling.tiles) * real(steps) / real(std::max<uint64_t>(tiling.split_steps, 1));
  return common.launch_seconds + concurrent(on_chip, least_memory_seconds(tiling, share));
}

double headroom_of(const Tiling& tiling) {
  if (tiling.fallback) {
    const Tiling other = tiling.of_fallback();
    return std::max(main_seconds(other, other.tiles, other.split_steps, kSaturated) /
                        main_seconds(tiling, tiling.tiles, tiling.split_steps, kSaturated),
                    1.0);
  }
  if (tiling.footprint.amax_registers != 0) return kRestartFactor;
  const bool has_guard =
      tiling.gemm.has_fixed_order_at(Determinism::portable) && tiling.target.facts.rounds_to_nearest;
  return has_guard ? kIntegerPathFactor : 1;
}

double reduce_seconds(const Tiling& tiling, uint64_t tiles) {
  const double bytes = real(tiles * tiling.tile_quads()) * usage_of(tiling).tiles * 4 *
                       tiling.gemm.accumulator_bytes() * (tiling.splits + 1);
  const SharedCosts& costs = shared_costs(tiling);
  return costs.launch_seconds + costs.pass_seconds * (1 + tiling.splits / kSplitsPerStart) +
         costs.reduce_factor * memory_seconds(tiling.target, bytes);
}

double pack_seconds(const PackPass& pass, uint64_t items, const SharedCosts& costs) {
  return costs.launch_seconds + costs.pass_seconds + costs.pack_factor * pass.item_seconds * real(items);
}

// The entries are written in parallel.
double table_seconds(const Tiling& tiling, uint64_t entries) {
  return entries == 0 ? 0 : shared_costs(tiling).launch_seconds * (1 + real(entries) / kEntriesPerLaunch);
}

double route_seconds(const Tiling& tiling) {
  const uint64_t threads = route_threads(tiling.target);
  const uint64_t loads =
      (tiling.gemm.routing.experts / threads + 1) * (2 * divide_up(tiling.gemm.batches(), threads) + 2);
  return real(loads) * shared_costs(tiling).route_load_seconds;
}

double total_seconds(const Tiling& tiling, uint64_t workspace_bytes) {
  double seconds = tiles_seconds(tiling, tiling.tiles - tiling.head_tiles, workspace_bytes);
  if (tiling.head_tiles != 0) seconds += tiles_seconds(tiling.of_head(), tiling.head_tiles, workspace_bytes);
  seconds += table_seconds(tiling, tiling.table_entries()) + (tiling.routes != 0 ? route_seconds(tiling) : 0);
  for (const PackPass& pass :
       pack_passes(tiling.a_job, tiling.b_job, Direction::pack, tiling.gemm.weight_groups, tiling.target)) {
    seconds += pack_seconds(pass, pass.items, shared_costs(tiling));
  }
  return seconds;
}

}  // namespace anygemm::host
