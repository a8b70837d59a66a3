#include "host/ops/gemm/cost_model.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/registers.h"
#include "host/ops/gemm/row_scales.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

// Costs on chip are in operations at the device's scalar rate, and so carry over roughly to other GPUs.
struct FamilyCosts {
  double arithmetic;    // Over what the device's rate for this family would take.
  double shared_byte;   // Read by a worker from shared memory or the first cache.
  double staged_value;  // Brought in and published.
  double decoded;       // One weight, as it lies.
  double step;          // Of one invocation.
  double wait;          // Seconds for a step's loads.
  double item;          // Seconds to start a tile and to drain it.
  double output_byte;   // Over what memory's rate would take.
  double registers;     // Of an invocation, beside its sums and loads.
  double ragged;        // What unaligned lines multiply the wait and the staging by.
};

struct Costs {
  std::array<FamilyCosts, 4> families;  // In the order of Family.
  FamilyCosts bundles;                  // The matrix kernel on packed quantized weights.
  FamilyCosts slices;                   // The vector kernel on quantized weights.
  FamilyCosts terms;                    // The same, on portable 8-bit activations.
  double launch;                        // Seconds for a dispatch and its barrier.
  double cache_rate;                    // Of the last cache, over memory's.
  double memory;                        // Over what memory's rate would take.
  double few_threads;                   // A compute unit with this many in flight reaches half its rate.
  double decoded_scale;                 // One scale of packed weights.
  double decoded_high_bits;             // One packed weight of 5 or 6 bits, besides.
  double spill;                         // Of each register beyond the most, as a share of the time.
  double reduce;                        // Seconds.
  double reduce_byte;                   // Over what memory's rate would take.
  double pack;                          // Likewise.
  double direct_value;                  // Read by a worker from a packed dense operand.
  double drained_sum;                   // Of one invocation, on its way out.
  double memory_wait;        // Added to the wait when A comes from memory, not from a neighbour's reads.
  double overlapped_matrix;  // What overlapping multiplies a step's time by.
  double overlapped_scalar;
  double pairs;        // The arithmetic of pairs of f16, over that of one f16.
  double copied_byte;  // Of packed B, read by a worker from shared memory.
};

// Fitted to timings of the whole catalogue on an H100; docs/performance.md has the method.
constexpr Costs kCosts{
    .families = {{{0.63, 0.2, 37, 35, 15, 3.7e-07, 1.9e-07, 2, 66, 1.5},
                  {3.9, 1.1, 0.63, 7.9, 10, 5.9e-07, 1.1e-06, 1.1, 24, 2.3},
                  {0.28, 1.6, 8.1, 18, 180, 3.1e-07, 4.1e-07, 0.26, 67, 3.1},
                  {0.43, 0.2, 21, 16, 33, 5.7e-07, 9.2e-07, 1, 110, 2}}},
    .bundles = {0.047, 3.4, 9.1, 5.3, 34, 4.1e-07, 1.2e-06, 0.14, 42, 2.5},
    .slices = {1.4, 0.46, 2.7, 11, 29, 4.7e-07, 1.1e-06, 1.1, 48, 2},
    .terms = {0.8, 0.05, 0.5, 5, 80, 5e-07, 1.3e-06, 1.1, 56, 1},
    .launch = 2.9e-06,
    .cache_rate = 4,
    .memory = 1.1,
    .few_threads = 83,
    .decoded_scale = 30,
    .decoded_high_bits = 1.2,
    .spill = 0.014,
    .reduce = 8.5e-08,
    .reduce_byte = 1,
    .pack = 0.98,
    .direct_value = 8.6,
    .drained_sum = 42,
    .memory_wait = 1.9e-07,
    .overlapped_matrix = 0.82,
    .overlapped_scalar = 0.9,
    .pairs = 8,
    .copied_byte = 2.6,
};

constexpr double kTransposedByteCost = 10;
// Portable arithmetic in integer code, over the same on the device.
constexpr double kIntegerRouteCost = 64;
// Converting, scaling and adding one slice's dot product.
constexpr double kScaledTermCost = 17;
constexpr double kLineBytes = 64;
constexpr uint64_t kMostRegisters = 255;

double real(uint64_t count) { return static_cast<double>(count); }

// The time of two things that overlap, but not perfectly.
double overlapped(double x, double y) { return std::cbrt(x * x * x + y * y * y); }

double memory_seconds(const Target& target, double bytes) {
  return bytes / (target.quirks.memory_bytes_per_second_per_unit * target.compute_units());
}

bool reads_bundles(const Tiling& tiling) {
  return is_quantized(tiling.gemm.a.type) && tiling.kernel.a_packed;
}

const FamilyCosts& costs_of(const Tiling& tiling) {
  if (is_quantized(tiling.gemm.a.type) && tiling.kernel.family == Family::vector)
    return tiling.gemm.has_portable_activations() ? kCosts.terms : kCosts.slices;
  return reads_bundles(tiling) ? kCosts.bundles
                               : kCosts.families.at(static_cast<size_t>(tiling.kernel.family));
}

double registers(const Tiling& tiling) {
  if (tiling.target.quirks.register_limit != 0) return real(register_demand(tiling));
  const Kernel& kernel = tiling.kernel;
  const uint64_t decoded = reads_bundles(tiling) ? uint64_t{12} * kernel.fragments.m : 0;
  return real(tiling.footprint.accumulators + tiling.footprint.load_registers + decoded) +
         costs_of(tiling).registers;
}

uint64_t occupancy(const Tiling& tiling) {
  const Footprint& footprint = tiling.footprint;
  const uint64_t allocated =
      std::min(round_up(static_cast<uint64_t>(registers(tiling)), 8), kMostRegisters + 1);
  const UnitRoom& room = tiling.target.quirks.room;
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

// The share of a sorted product's tiles that has columns, and of its experts that are used, if ids are even.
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

// What the portable definition multiplies the arithmetic by.
double portable_cost(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  if (!gemm.has_fixed_order_at(Determinism::portable)) return 1;
  const bool may_fuse = info(gemm.a.type).bytes == 2 && info(gemm.b.type).bytes == 2;
  const double unfused = gemm.has_portable_activations() ? 1.25 : (may_fuse ? 1.2 : 2);
  return unfused * (tiling.target.facts.rounds_to_nearest ? 1 : kIntegerRouteCost);
}

struct Step {
  double busy = 0;  // Seconds of a compute unit, for one workgroup.
  double wait = 0;
  bool reads_ahead = true;
};

Step step_of(const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  const Gemm& gemm = tiling.gemm;
  const Quirks& quirks = tiling.target.quirks;
  const FamilyCosts& costs = costs_of(tiling);
  const bool is_matrix = kernel.family == Family::matrix;
  const double depth = tiling.tile.k;
  const double columns = is_matrix ? std::max(tiling.tile.n, kernel.mma_shape.n) : tiling.tile.n;
  const double unit_bytes = is_matrix ? element_bytes(element_type(kernel.mma_type))
                                      : (kernel.family == Family::dot ? 1 : gemm.sum_bytes());

  Step step{.wait = costs.wait};
  double operations = costs.step * real(tiling.footprint.threads);
  if (is_matrix && gemm.has_portable_activations())
    operations += kScaledTermCost * tiling.tile.m * columns * depth / kSubBlockLength;
  double shared = 0;
  double fetched = 0;
  const auto add_input = [&](const Storage& input, bool packed, double rows, double readers) {
    const double values =
        std::min(rows, real(input.rows * (tiling.routes != 0 ? gemm.batches() : 1))) * depth;
    if (is_quantized(input.type) && packed) {
      const TypeInfo& format = info(input.type);
      operations +=
          values * readers * (costs.decoded + (format.code_bits % 4 != 0 ? kCosts.decoded_high_bits : 0));
      operations += values / format.scale_length * kCosts.decoded_scale;
      fetched += values * element_size(input);
    } else if (packed) {
      const bool is_copied = &input == &gemm.b && kernel.b_copied;
      shared += kernel.planes() * rows * depth * readers *
                (is_copied ? unit_bytes * kCosts.copied_byte : kCosts.direct_value);
      fetched += kernel.planes() * values * unit_bytes;
    } else {
      // Bytes come sixteen to a load, but matrix units can transpose them only one by one.
      const double byte_share = input.rows_are_lines ? 0.5 : kTransposedByteCost;
      const double staging = costs.staged_value * (gemm.is_int8() && is_matrix ? byte_share : 1);
      const double penalty = input.is_unaligned() ? costs.ragged : 1;
      operations += rows * depth * (is_quantized(input.type) ? costs.decoded : staging * penalty);
      shared += rows * depth * (kernel.family == Family::vector ? element_size(input) : unit_bytes) *
                readers * costs.shared_byte;
      // Memory comes in lines of 64 bytes or so, of which a narrow tile uses only a part.
      const double line_bytes =
          input.rows_are_lines ? kLineBytes : std::min(rows * element_size(input), kLineBytes);
      const double waste = rows < real(input.rows) ? kLineBytes / line_bytes : 1;
      fetched += values * waste * (kernel.family == Family::dot ? 1 : element_size(input));
      step.wait = std::max(step.wait, costs.wait * penalty);
      step.reads_ahead = step.reads_ahead && !input.is_unaligned();
    }
  };
  add_input(gemm.a, kernel.a_packed, tiling.tile.m, kernel.grid.n);
  add_input(gemm.b, kernel.b_packed, tiling.tile.n, kernel.grid.m);

  const double rate = is_matrix ? quirks.matrix_flops_per_unit * 2 / unit_bytes
                                : quirks.scalar_flops_per_unit * 4 / gemm.sum_bytes();
  const double issuing = costs.arithmetic * (kernel.split_f16 ? kCosts.pairs : portable_cost(tiling)) * 2 *
                             tiling.tile.m * columns * depth / rate +
                         operations / quirks.scalar_flops_per_unit;
  const double fetching = fetched / (kCosts.cache_rate * quirks.memory_bytes_per_second_per_unit);
  step.busy = overlapped(overlapped(issuing, shared / quirks.scalar_flops_per_unit), fetching);
  // Unaligned lines take the checked loop, where a matrix kernel gains nothing from overlapping.
  if (kernel.pipelined_at != 0 && (step.reads_ahead || !is_matrix))
    step.busy *= is_matrix ? kCosts.overlapped_matrix : kCosts.overlapped_scalar;
  step.busy *= 1 + kCosts.spill * std::max(registers(tiling) - kMostRegisters, 0.0);
  step.wait += kCosts.memory_wait / real(divide_up(gemm.n, tiling.tile.n));
  // A workgroup that does not read ahead waits and works in turn.
  if (!step.reads_ahead) step.wait += step.busy;
  return step;
}

// Memory is read once for the whole product, if the last cache does its work.
double least_memory_seconds(const Tiling& tiling, double share) {
  const double bytes = real(tiling.gemm.a_bytes) * usage_of(tiling).experts + real(tiling.gemm.b_bytes);
  return kCosts.memory * memory_seconds(tiling.target, bytes * share);
}

double tiles_seconds(const Tiling& tiling, uint64_t count, uint64_t workspace_bytes) {
  const uint64_t range = tiling.tiles_within(workspace_bytes, tiling.part_steps > tiling.loop_steps);
  const auto range_seconds = [&](uint64_t tiles) {
    if (tiles == 0) return 0.0;
    if (tiling.steps == 0) return reduce_seconds(tiling, tiles);
    return main_seconds(tiling, tiles, tiling.part_steps, kSaturated) +
           (tiling.sweeps_twice(false) ? kCosts.launch : 0) +
           (tiling.parts > 1 ? reduce_seconds(tiling, tiles) : 0);
  };
  return real(count / range) * range_seconds(range) + range_seconds(count % range);
}

}  // namespace

uint64_t resident_workgroups(const Tiling& tiling) {
  return occupancy(tiling) * tiling.target.compute_units();
}

double main_seconds(const Tiling& tiling, uint64_t tiles, uint64_t steps, uint64_t workgroups) {
  const Target& target = tiling.target;
  const FamilyCosts& costs = costs_of(tiling);
  const Step step = step_of(tiling);
  const double outputs =
      real(std::min<uint64_t>(tiling.tile.m, tiling.gemm.m) * tiling.tile.n) * tiling.gemm.sum_bytes();
  const double sums = real(tiling.footprint.accumulators * tiling.footprint.threads);
  const double draining = costs.output_byte * outputs / target.quirks.memory_bytes_per_second_per_unit +
                          kCosts.drained_sum * sums / target.quirks.scalar_flops_per_unit;
  // Each chain after an item's first starts with no load in flight.
  const double restarts = tiling.parts == 1 && tiling.chains > 1
                              ? real((tiling.chains - 1) * steps) / real(tiling.part_steps)
                              : 0;
  // The time in which one compute unit finishes so many items side by side.
  const auto wave_seconds = [&](uint64_t sharing) {
    if (sharing == 0) return 0.0;
    const double busy = step.busy * (real(sharing) + kCosts.few_threads / real(tiling.footprint.threads));
    return real(steps) * overlapped(busy, step.wait) + restarts * step.wait + costs.item +
           real(sharing) * draining;
  };
  const auto items = static_cast<uint64_t>(std::ceil(real(tiles * tiling.parts) * usage_of(tiling).tiles));
  const uint64_t units = std::min<uint64_t>(target.compute_units(), workgroups);
  const uint64_t sharing = std::min(occupancy(tiling), divide_up(workgroups, units));
  const uint64_t each = divide_up(items, units);
  const double on_chip = real(each / sharing) * wave_seconds(sharing) + wave_seconds(each % sharing);
  const double share =
      real(tiles) / real(tiling.tiles) * real(steps) / real(std::max<uint64_t>(tiling.part_steps, 1));
  return kCosts.launch + overlapped(on_chip, least_memory_seconds(tiling, share));
}

double headroom_of(const Tiling& tiling) {
  if (tiling.fallback) {
    const Tiling other = tiling.of_fallback();
    return std::max(main_seconds(other, other.tiles, other.part_steps, kSaturated) /
                        main_seconds(tiling, tiling.tiles, tiling.part_steps, kSaturated),
                    1.0);
  }
  if (tiling.footprint.watch_registers != 0) return kRestartCost;
  const bool has_guard =
      tiling.gemm.has_fixed_order_at(Determinism::portable) && tiling.target.facts.rounds_to_nearest;
  return has_guard ? kIntegerRouteCost : 1;
}

double reduce_seconds(const Tiling& tiling, uint64_t tiles) {
  const double bytes = real(tiles * tiling.tile_quads()) * usage_of(tiling).tiles * 4 *
                       tiling.gemm.sum_bytes() * (tiling.parts + 1);
  return kCosts.launch + kCosts.reduce * (1 + tiling.parts / 8.0) +
         kCosts.reduce_byte * memory_seconds(tiling.target, bytes);
}

double pack_seconds(const PackPass& pass, uint64_t items) {
  return kCosts.launch + kCosts.reduce + kCosts.pack * pass.item_seconds * real(items);
}

// Records are written side by side.
double table_seconds(uint64_t records) { return records == 0 ? 0 : kCosts.launch * (1 + real(records) / 16); }

double route_seconds(const Tiling& tiling) {
  const uint64_t threads = route_threads(tiling.target);
  const uint64_t loads =
      (tiling.gemm.routing.experts / threads + 1) * (2 * divide_up(tiling.gemm.batches(), threads) + 2);
  return real(loads) * kCosts.families[0].wait;
}

double total_seconds(const Tiling& tiling, uint64_t workspace_bytes) {
  double seconds = tiles_seconds(tiling, tiling.tiles - tiling.head_tiles, workspace_bytes);
  if (tiling.head_tiles != 0) seconds += tiles_seconds(tiling.of_head(), tiling.head_tiles, workspace_bytes);
  seconds += table_seconds(tiling.table_records()) + (tiling.routes != 0 ? route_seconds(tiling) : 0);
  for (const PackPass& pass :
       pack_passes(tiling.a_job, tiling.b_job, Direction::pack, tiling.gemm.weight_groups, tiling.target)) {
    seconds += pack_seconds(pass, pass.items);
  }
  return seconds;
}

}  // namespace anygemm::host
