#include "host/ops/attention/fixed_point.h"

#include <algorithm>
#include <bit>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kLeastThreads = 128;
constexpr uint32_t kMostThreads = 1024;
// The keys that an invocation of the scalar kernel, or an element of a fragment, can add up in 32 bits.
constexpr uint64_t kMostScalarKeys = 511;
constexpr uint64_t kMostMatrixKeys = 32768;
// Likewise the elements of a key that one invocation multiplies.
constexpr uint64_t kMostSegmentLength = 256;
// Of one batch's packed cache, when it is all one chunk. A round that has totals too packs three quarters of
// it.
constexpr uint64_t kMostPackedBytes = uint64_t{72} << 20U;

uint32_t parts(uint64_t total, uint64_t each) { return static_cast<uint32_t>(divide_up(total, each)); }

uint32_t padded(uint64_t total, uint32_t each) { return static_cast<uint32_t>(round_up(total, each)); }

AttentionFootprint matrix_footprint(const AttentionKernel& kernel, const Attention& attention,
                                    const Target& target) {
  const uint32_t lanes = target.matrix_subgroup_size();
  const uint32_t subgroups = kernel.threads / lanes;
  const uint32_t rows = kernel.tile_rows;
  const uint32_t key_dim = padded(attention.key_dim, kernel.mma_k);
  const uint32_t columns =
      parts(parts(attention.value_dim, kernel.mma_m), kernel.value_groups) * kernel.mma_m;
  const uint32_t accumulators = 3 * columns * rows * kernel.value_groups / kernel.threads;
  const uint32_t scores = rows * kernel.step / kernel.threads;
  const uint32_t elements = kernel.mma_m * kernel.mma_n / lanes;
  const uint32_t copies = target.quirks.lanes_copy_operands ? 2 : 1;
  const uint32_t operands = copies * (key_dim * kernel.mma_m + kernel.step * columns) / 2 / lanes;
  const uint32_t sum_fragments = accumulators / elements;
  return {.threads = kernel.threads,
          .shared_bytes = 16 * (rows * (((key_dim / 8) | 1U) + ((3 * kernel.step / 16) | 1U)) +
                                subgroups * std::max(kernel.mma_n * ((kernel.mma_m / 4) | 1U),
                                                     kernel.mma_m * (kernel.mma_k / 8 + 1))) +
                          20 * rows + kSmallSharedBytes,
          .accumulators = accumulators,
          .registers = accumulators + operands + scores + 3 * elements + kOtherRegisters,
          .step_iterations = 2 * (uint64_t{scores} * (48 + scores / 4) +
                                  (scores / elements + 1) * 8 * (key_dim / kernel.mma_k)) +
                             uint64_t{6} * sum_fragments * (kernel.step / kernel.mma_k) + 64,
          .item_iterations = uint64_t{160} * parts(uint64_t{rows} * key_dim / 8, kernel.threads) +
                             uint64_t{sum_fragments} * (sum_fragments + 4 * elements + 8) + 1024};
}

AttentionFootprint scalar_footprint(const AttentionKernel& kernel, const Attention& attention) {
  const uint32_t rows = kernel.tile_rows;
  const uint32_t segments = kernel.threads / kernel.step;
  const uint32_t key_octets = parts(attention.key_dim, 8);
  const uint32_t quads = parts(attention.value_dim, 4);
  const uint32_t own_quads = parts(quads, kernel.threads / kernel.teams);
  const uint32_t own_rows = parts(rows, segments);
  const uint32_t key_loads = parts(key_octets, segments);
  const uint32_t value_loads = parts(parts(attention.value_dim, 8), segments);
  const uint32_t column_loads = kernel.step / kernel.teams * own_quads;
  return {.threads = kernel.threads,
          .shared_bytes = rows * (32 * (key_octets + quads) + 8 * kernel.threads + 4 * kernel.step + 20) +
                          8 * (kernel.threads + kernel.step) + kSmallSharedBytes,
          .accumulators = 8 * rows * own_quads,
          .registers = rows * (8 * own_quads + 2) + 6 * own_rows +
                       key_loads * piece_registers(attention.k.type, 8) +
                       value_loads * piece_registers(attention.v.type, 8) +
                       column_loads * piece_registers(attention.v.type, 4) + kOtherRegisters,
          .step_iterations = 2 * (uint64_t{key_loads} * (120 + key_loads + 14 * rows) +
                                  uint64_t{value_loads} * (80 + value_loads) +
                                  uint64_t{own_rows + 1} * (segments + 64) + 2 * uint64_t{rows}) +
                             uint64_t{column_loads} * (80 + column_loads + rows),
          .item_iterations = uint64_t{160} * parts(uint64_t{rows} * key_octets, kernel.threads) +
                             uint64_t{32} * rows * own_quads + 1024};
}

void add_matrix_candidates(std::vector<AttentionKernel>& kernels, const Attention& attention,
                           const Target& target) {
  const std::optional<Extent> shape = main_mma_shape(target.facts, MmaType::int8);
  if (!shape || target.quirks.avoid_matrix_units) return;
  for (const uint32_t subgroups : {4U, 8U}) {
    for (const uint32_t rows : {16U, 32U, 64U}) {
      for (const uint32_t step : {32U, 64U}) {
        const uint32_t columns = std::bit_ceil(parts(attention.value_dim, shape->m));
        kernels.push_back(
            {.is_fixed_point = true,
             .uses_matrix_units = true,
             .step = step,
             .mma_type = MmaType::int8,
             .mma_m = shape->m,
             .mma_n = shape->n,
             .mma_k = shape->k,
             .value_groups = std::clamp(
                 columns, std::min(parts(uint64_t{subgroups} * shape->n, rows), subgroups), subgroups),
             .threads = subgroups * target.matrix_subgroup_size(),
             .tile_rows = rows});
      }
    }
  }
}

}  // namespace

std::string fault_of_fixed_point_tile(const AttentionKernel& kernel, const Attention& attention,
                                      const Target& target) {
  if (!all_powers_of_two({kernel.threads, kernel.tile_rows, kernel.step}))
    return "its numbers must be powers of two";
  if (!kernel.uses_matrix_units) {
    if (kernel.step < kLeastStep || kernel.step > kernel.threads / 2 ||
        attention.key_dim * kernel.step > kMostSegmentLength * kernel.threads)
      return "its step must be at least 8 keys, and leave each key two invocations, and one for each 256 "
             "elements";
    return std::has_single_bit(kernel.teams) && kernel.teams <= kernel.step &&
                   kernel.tile_rows <= kMostScalarRows
               ? ""
               : "it has too many teams or rows";
  }
  const uint32_t lanes = target.matrix_subgroup_size();
  const uint32_t subgroups = kernel.threads / lanes;
  if (!all_powers_of_two({kernel.mma_m, kernel.mma_n, kernel.mma_k, kernel.value_groups}))
    return "its numbers must be powers of two";
  if (!device_has_mma(target.facts, MmaType::int8, {kernel.mma_m, kernel.mma_n, kernel.mma_k}))
    return "the device has no int8 matrix units of that shape";
  if (kernel.mma_k < 16 || kernel.mma_m < 4 || kernel.mma_m * kernel.mma_n < 4 * lanes)
    return "its fragments are too small";
  if (kernel.mma_m * kernel.mma_k > 16 * lanes) return "its fragments are too large";
  const uint32_t row_fragments = kernel.tile_rows / kernel.mma_n;
  const uint32_t key_groups = kernel.step / kernel.mma_m;
  if (kernel.step < std::max(kernel.mma_m, kernel.mma_k) ||
      std::max(key_groups, kernel.value_groups) > subgroups ||
      row_fragments * std::min(key_groups, kernel.value_groups) < subgroups) {
    return "its subgroups do not divide its rows, its step and its columns into whole fragments";
  }
  const bool requires_size = target.facts.choose_subgroup_size && target.facts.max_subgroups != 0;
  return requires_size && subgroups > target.facts.max_subgroups ? "its tile is too large" : "";
}

AttentionFootprint fixed_point_footprint(const AttentionKernel& kernel, const Attention& attention,
                                         const Target& target) {
  return kernel.uses_matrix_units ? matrix_footprint(kernel, attention, target)
                                  : scalar_footprint(kernel, attention);
}

std::vector<AttentionKernel> fixed_point_candidates(const Attention& attention, const Target& target) {
  std::vector<AttentionKernel> kernels;
  const bool has_few_registers = target.quirks.register_limit != 0 && target.quirks.max_accumulators <= 64;
  for (uint32_t threads = kLeastThreads; threads <= kMostThreads; threads *= 2) {
    // The most elements of a key or a value that an invocation takes.
    const uint32_t own = has_few_registers || threads == kMostThreads ? 16 : 32;
    const uint32_t segments =
        std::max(std::bit_ceil(parts(std::max(attention.key_dim, attention.value_dim), own)), 4U);
    const uint32_t step = std::max(threads / segments, kLeastStep);
    const uint32_t team_size = std::clamp(std::bit_ceil(parts(attention.value_dim, 4)), 4U, threads);
    for (uint32_t rows = 1; rows <= (threads == kLeastThreads ? 8 : std::min(kMostThreads / threads, 2U));
         rows *= 2) {
      kernels.push_back({.is_fixed_point = true,
                         .step = step,
                         .threads = threads,
                         .tile_rows = rows,
                         .teams = std::min(threads / team_size, step)});
    }
  }
  add_matrix_candidates(kernels, attention, target);
  return kernels;
}

uint64_t packed_step_bytes(const AttentionKernel& kernel, const Attention& attention) {
  if (!kernel.uses_matrix_units) return 0;
  return uint64_t{kernel.step} *
         (2 * (padded(attention.key_dim, kernel.mma_k) + padded(attention.value_dim, kernel.mma_m)) + 8);
}

uint64_t fixed_point_split(const AttentionKernel& kernel, const Attention& attention, const Target& target,
                           uint64_t steps, uint64_t split) {
  const uint64_t step_bytes =
      std::max<uint64_t>(packed_step_bytes(kernel, attention) * attention.key_heads, 1);
  const uint64_t most = std::min(
      {kernel.uses_matrix_units ? kMostMatrixKeys / kernel.step
                                : kMostScalarKeys / (kernel.step / kernel.teams),
       kMaxChunkSteps, kernel.uses_matrix_units ? kMaxRoundItems / attention.key_heads : kMaxChunkSteps});
  // An item that stores its own result cannot be cut. Its scan of the mask takes iterations too.
  const AttentionFootprint footprint = fixed_point_footprint(kernel, attention, target);
  const uint64_t scanned = divide_up(uint64_t{4} * kernel.step * kernel.tile_rows, kernel.threads);
  const bool can_be_whole = steps <= most && steps * step_bytes <= kMostPackedBytes &&
                            footprint.item_iterations + steps * (footprint.step_iterations + scanned) <
                                target.quirks.max_loop_iterations;
  if (split <= 1 && can_be_whole) return 1;
  const uint64_t packed_steps = std::max<uint64_t>(kMostPackedBytes / 4 * 3 / step_bytes, 1);
  return std::max({split, divide_up(steps, std::min(most, packed_steps)), uint64_t{2}});
}

Rounds fixed_point_rounds(uint64_t room, const Attention& attention, const AttentionKernel& kernel,
                          const Chunks& chunks) {
  // The room that the other kernels start from is a little too small for the most packed bytes.
  room = room / 8 * 9;
  const uint64_t row_bytes =
      writes_output(attention, chunks) ? 0 : 16 + 32 * divide_up(attention.value_dim, 4);
  const uint64_t chunk_blocks = kernel.uses_matrix_units ? chunks.steps * attention.key_heads : 0;
  const uint64_t chunk_bytes = chunk_blocks * packed_step_bytes(kernel, attention);
  const uint64_t all_chunks = std::max<uint64_t>(chunks.count, 1);
  const auto tiles_of = [&](uint64_t queries) {
    return divide_up(queries * attention.group(), kernel.rows()) * attention.key_heads;
  };
  const uint64_t packed_room = room / 4 * 3;
  const uint64_t packed_chunks =
      chunk_bytes == 0 ? kSaturated : std::min(packed_room / chunk_bytes, kMaxRoundItems / chunk_blocks);
  const uint64_t tile_room = chunk_bytes == 0 ? room : room / (row_bytes != 0 ? 4 : 16);

  // No state is saved, so any number of items may stop among their keys.
  Rounds rounds{.states = kMaxRoundItems, .slot_bytes = kClassBytes, .partial_offset = kClassBytes};
  const uint64_t slots = std::min(tile_room / 16 / kClassBytes, kMaxRoundItems);
  rounds.chunks = std::clamp<uint64_t>(
      std::min(packed_chunks, slots / tiles_of(std::min<uint64_t>(attention.queries, kernel.rows()))), 1,
      all_chunks);
  const uint64_t tiles = std::min({tile_room / (rounds.chunks * kClassBytes + kernel.rows() * row_bytes),
                                   kMaxRoundItems / rounds.chunks, kMaxRoundRows / kernel.rows()});
  rounds.queries = std::clamp<uint64_t>(tiles / attention.key_heads * kernel.rows() / attention.group(), 1,
                                        std::min(attention.queries, kMaxRoundItems));
  if (rounds.queries == attention.queries && mask_planes_are_even(attention)) {
    rounds.batches = std::clamp<uint64_t>(
        std::min(tiles / tiles_of(attention.queries), packed_chunks / rounds.chunks), 1, attention.batches);
  }
  rounds.slots_offset = rounds.batches * rounds.queries * attention.heads * row_bytes;
  const uint64_t items = rounds.batches * tiles_of(rounds.queries) * rounds.chunks;
  // The prefetch of a cache that is not aligned reads a row from the slots instead.
  rounds.carried_offset =
      round_up(rounds.slots_offset + std::max(items * kClassBytes, sizeof(float) * kMaxHeadDim), kClassBytes);
  rounds.workspace_bytes = rounds.carried_offset + rounds.batches * rounds.chunks * chunk_bytes;
  return rounds;
}

}  // namespace anygemm::host
