#include "host/ops/gemm/tiling.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/short_table.h"
#include "host/ops/gemm/split_f16.h"

namespace anygemm::host {
namespace {

// A cache line on most GPUs: a fragment that straddles one more line costs a quarter more loads.
constexpr uint64_t kSectionAlignment = 128;
// The route kernel is one workgroup, and cannot be sliced. This many of its loop iterations take a few
// milliseconds on a slow GPU.
constexpr uint64_t kMaxRouteIterations = 16384;

uint64_t bytes_of(const std::optional<PackJob>& job) {
  return job ? round_up(job->form.bytes(job->plain.matrix_count()), kSectionAlignment) : 0;
}

std::optional<PackJob> job_for(const Tiling& tiling, Side side) {
  const Kernel& kernel = tiling.kernel;
  const Gemm& gemm = tiling.gemm;
  const Storage& input = side == Side::a ? gemm.a : gemm.b;
  Packing packing = Packing::none;
  if (side == Side::a ? kernel.a_packed : kernel.b_packed) packing = packing_for(kernel.mma_type);
  if (kernel.split_f16) packing = Packing::f16_pairs;
  if (side == Side::b && reads_quantized_activations(kernel, gemm)) packing = activation_packing(gemm);
  if (packing == Packing::none || packing == input.packing || gemm.k == 0) return std::nullopt;
  return PackJob{input,
                 packed_form(input, side, packing, kernel.mma_shape, gemm.weight_groups, tiling.target)};
}

Schedule schedule_for(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  if (tiling.family.is_gemv) return Schedule::single;
  if (!gemm.groups.empty()) return Schedule::grouped;
  if (sorts_columns(tiling.kernel, gemm, tiling.target)) return Schedule::sorted;
  if (gemm.routing.experts != 0) return Schedule::routed;
  const uint64_t widest =
      std::max({tiling.a_job ? tiling.a_job->form.stride : gemm.a.stride,
                tiling.b_job ? tiling.b_job->form.stride : gemm.b.stride, gemm.c.stride, gemm.d.stride});
  const bool fits_push_constants = gemm.batches() == 1 && widest <= UINT32_MAX && !tiling.has_side_arrays();
  return fits_push_constants ? Schedule::single : Schedule::batched;
}

bool can_shorten_table(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  return (tiling.schedule == Schedule::batched || tiling.schedule == Schedule::routed) &&
         !tiling.has_side_arrays() &&
         fits_short_table(gemm, tiling.a_job ? tiling.a_job->packed() : gemm.a,
                          tiling.b_job ? tiling.b_job->packed() : gemm.b);
}

void split_along_k(Tiling& tiling, uint32_t split) {
  const Order& order = tiling.order;
  if (!tiling.gemm.has_fixed_order()) {
    tiling.split_steps = divide_up(tiling.steps, split);
    tiling.splits = static_cast<uint32_t>(divide_up(tiling.steps, tiling.split_steps));
    return;
  }
  tiling.split_steps = tiling.steps;
  if (tiling.family.is_gemv || tiling.kernel.grid.k != 1 || order.interleave + order.chunk_length == 0)
    return;
  const bool is_interleaved = order.interleave != 0;
  const uint64_t partial_steps =
      is_interleaved ? divide_up(tiling.steps, order.interleave) : tiling.footprint.least_steps;
  tiling.partials = is_interleaved ? order.interleave : divide_up(tiling.steps, partial_steps);
  const bool splits = split > 1 || (is_interleaved && !tiling.family.can_fold);
  if (splits && tiling.partials <= kMaxSplitK) tiling.splits = static_cast<uint32_t>(tiling.partials);
  if (tiling.splits > 1) {
    tiling.split_steps = partial_steps;
  } else if (is_interleaved) {
    tiling.split_steps = partial_steps * order.interleave;
  }
}

// What a kernel takes beside its accumulators and its family's own count, where registers are scarce. These
// follow the statistics of ANV.
uint64_t scarce_registers(const Tiling& tiling) {
  constexpr uint64_t kUniforms = 28;
  const KernelFamily& family = tiling.family;
  const Kernel& kernel = tiling.kernel;
  const Gemm& gemm = tiling.gemm;
  const uint64_t accumulators = tiling.footprint.accumulators;
  const uint64_t loads = tiling.footprint.load_registers;
  if (family.is_gemv) return family.is_portable ? loads : kUniforms + loads + accumulators * 3 / 2;
  if (family.reads_inputs_as_stored) return kUniforms + loads;
  if (kernel.a_packed || kernel.b_packed)
    return kUniforms + loads + (is_quantized(gemm.a.type) ? kUniforms : 0);
  // Staged loads share registers with the multiplications.
  if (family.quantizes_activations && family.uses_matrix_units)
    return loads / 2 + (is_groupwise(gemm.a.type) ? 8 : 0);
  if (family.quantizes_activations) return loads * 2 / 3;
  // The loop holds its accumulators twice, unless each takes just one MMA in a step.
  if (!family.uses_matrix_units) return loads / 2 + accumulators * (gemm.is_int8() ? 2 : 1);
  return loads * 3 / 4 + (kernel.fragments.k > 1 ? accumulators : 0) +
         (is_quantized(gemm.a.type) ? kUniforms : 0);
}

// All waves but the last. Less than a wave has a tail of one tile, so that a self-test can be small.
uint64_t head_tiles_of(const Tiling& tiling) {
  const uint64_t wave = std::min(resident_workgroups(tiling), tiling.tiles - 1);
  return (tiling.tiles - 1) / wave * wave;
}

}  // namespace

uint32_t route_threads(const Target& target) {
  return std::min(target.facts.max_invocations, kMaxRouteThreads);
}

bool sorts_columns(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (gemm.routing.experts == 0 || gemm.n != 1 || kernel.tile().n == 1 || kernel.b_packed) return false;
  // A gathered column must be contiguous.
  const bool columns_are_contiguous =
      gemm.b.is_row_major && !gemm.d.is_row_major && !(gemm.has_c && gemm.c.is_row_major);
  if (!columns_are_contiguous || (gemm.is_int8() && gemm.second_array) || gemm.batches() > kMaxDimension)
    return false;
  const uint64_t threads = route_threads(target);
  const uint64_t rounds = gemm.routing.experts / threads + 1;
  const uint64_t iterations =
      rounds * (3 * divide_up(gemm.batches(), threads) + 16) + gemm.batches() / kernel.tile().n;
  return iterations <= std::min<uint64_t>(kMaxRouteIterations, target.quirks.max_loop_iterations);
}

Tiling::Tiling(const Gemm& whole, const KernelChoice& choice, const Target& device, const Tiling* other_split)
    : gemm(whole),
      target(device),
      kernel(choice.kernel),
      family(family_of(kernel, gemm)),
      tile(kernel.tile()),
      footprint(family.footprint(kernel, gemm, target)),
      order(order_of(kernel, gemm)),
      a_job(job_for(*this, Side::a)),
      b_job(job_for(*this, Side::b)),
      fallback(kernel.split_f16 ? fallback_for(kernel, gemm, target) : std::nullopt),
      schedule(schedule_for(*this)),
      has_short_table(can_shorten_table(*this)),
      steps(divide_up(gemm.k, tile.k)) {
  if (steps != 0) split_along_k(*this, std::max(choice.split, 1U));
  // Expanding a codebook takes fewer iterations than it has bytes, and a GEMV kernel may do so twice.
  if (has_codebook(gemm.a.type))
    footprint.item_iterations += 2 * divide_up(info(gemm.a.type).table_bytes, footprint.threads) + 32;
  if (folds()) {
    footprint.item_iterations +=
        (order.interleave - 1) * (footprint.step_iterations + footprint.accumulators);
    footprint.accumulators *= 2;
  }
  if (fallback) {
    // Either kernel must get through the same steps within the loop limit.
    const Footprint other = family_of(*fallback, gemm).footprint(*fallback, gemm, target);
    footprint.item_iterations = std::max(footprint.item_iterations, other.item_iterations) + tile.m + tile.n;
    footprint.step_iterations =
        std::max(footprint.step_iterations, other.step_iterations * (tile.k / fallback->tile().k));
  }
  const uint64_t spare = target.quirks.max_loop_iterations -
                         std::min<uint64_t>(footprint.item_iterations, target.quirks.max_loop_iterations);
  loop_steps = spare / (footprint.step_iterations * footprint.least_steps) * footprint.least_steps;
  if (b_job) b_job->offset = bytes_of(a_job);
  if (schedule == Schedule::sorted) {
    routes = std::min(gemm.batches(), gemm.batches() / tile.n + gemm.routing.experts + 1);
    tiles = routes * divide_up(gemm.m, tile.m);
  } else {
    tiles = gemm.tiles(tile.m, tile.n);
  }
  // Folding takes registers, which the step depends on.
  step = other_split != nullptr && other_split->folds() == folds() ? other_split->step : step_time(*this);
  if (choice.splits_tail && splits > 1 && can_split_tail()) head_tiles = head_tiles_of(*this);
}

bool Tiling::can_split_tail() const {
  return tiles > 1 && schedule != Schedule::sorted && !gemm.has_fixed_order();
}

Tiling Tiling::of_fallback() const {
  Tiling other(gemm, {fallback.value_or(kernel), 1}, target);
  other.schedule = schedule;
  other.has_short_table = has_short_table;
  other.splits = splits;
  other.split_steps = split_steps * (tile.k / other.tile.k);
  return other;
}

uint64_t Tiling::tile_quads() const {
  return gemm.d.is_row_major ? tile.m * divide_up(tile.n, 4) : tile.n * divide_up(tile.m, 4);
}

uint64_t Tiling::table_entries() const {
  if (schedule == Schedule::single || has_short_table) return 0;
  if (schedule == Schedule::grouped) return gemm.groups.size();
  return schedule != Schedule::batched || has_side_arrays() ? 2 : 1;
}

uint64_t Tiling::register_demand() const {
  const uint64_t own = footprint.accumulators + family.other_registers(*this);
  if (!target.quirks.has_scarce_registers) return own + footprint.load_registers;
  return own + scarce_registers(*this);
}

uint64_t Tiling::register_room() const {
  const Quirks& quirks = target.quirks;
  if (quirks.register_limit == 0) return kSaturated;
  return std::min<uint64_t>(quirks.register_limit, quirks.room.registers / footprint.threads);
}

uint64_t Tiling::routes_offset() const { return table_entries() * kTableWords * sizeof(uint32_t); }

uint64_t Tiling::columns_offset() const { return routes_offset() + routes * kRouteBytes; }

uint64_t Tiling::partial_sums_offset() const {
  return round_up(columns_offset() + (routes != 0 ? gemm.batches() * sizeof(uint32_t) : 0),
                  kSectionAlignment);
}

uint64_t Tiling::packed_bytes() const { return saturating_add(bytes_of(a_job), bytes_of(b_job)); }

uint64_t Tiling::bytes_per_tile(bool resumable) const {
  const uint64_t partial = splits > 1 ? 4 * tile_quads() : 0;
  const uint64_t suspended =
      resumable ? uint64_t{tile.m} * std::max(tile.n, kernel.mma_shape.n) * kernel.grid.k * (folds() ? 2 : 1)
                : 0;
  const uint64_t amax = takes_two_attempts(resumable) ? footprint.amax_words : 0;
  return round_up((partial + suspended + amax) * splits * gemm.accumulator_bytes(), kSectionAlignment);
}

uint64_t Tiling::least_workspace_bytes() const {
  const auto tile_bytes = [](const Tiling& cut) {
    return cut.bytes_per_tile(cut.split_steps > cut.loop_steps);
  };
  return saturating_add(
      packed_bytes(),
      partial_sums_offset() + std::max(tile_bytes(*this), head_tiles != 0 ? tile_bytes(of_head()) : 0));
}

uint64_t Tiling::tiles_within(uint64_t workspace_bytes, bool resumable) const {
  const uint64_t each = bytes_per_tile(resumable);
  return each == 0 ? tiles
                   : std::min(tiles, (workspace_bytes - partial_sums_offset() - packed_bytes()) / each);
}

}  // namespace anygemm::host
