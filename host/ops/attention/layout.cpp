#include "host/ops/attention/layout.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/attention/cost_model.h"
#include "host/ops/attention/fixed_point.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostSlotBytes = uint64_t{64} << 20U;
constexpr uint64_t kQuadBytes = 16;
constexpr uint64_t kFewChunks = 8;
constexpr uint64_t kFewRows = 256;

// With about `room` bytes for the slots and the carried sums.
Rounds rounds_within(uint64_t room, const Attention& attention, const AttentionKernel& kernel,
                     const Chunks& chunks, const AttentionFootprint& footprint, uint64_t resident) {
  const uint64_t quads = divide_up(attention.value_dim, 4);
  Rounds rounds;
  rounds.partial_offset = kClassBytes + footprint.streamed_bytes;
  rounds.slot_bytes = rounds.partial_offset +
                      (writes_output(attention, chunks) ? 0 : kernel.rows() * (quads + 1) * kQuadBytes);

  const auto tiles_of = [&](uint64_t queries) {
    return divide_up(queries * attention.group(), kernel.rows()) * attention.key_heads;
  };
  // Keys are cut before queries, as long as a round would otherwise have too few tiles to fill the device.
  const uint64_t slots = std::min(room / rounds.slot_bytes, kMaxRoundItems);
  const uint64_t wanted_tiles =
      std::clamp(2 * resident, tiles_of(1),
                 std::max(saturating_multiply(tiles_of(attention.queries), attention.batches), tiles_of(1)));
  const bool carries = chunks.count > std::max<uint64_t>(slots / wanted_tiles, 1);
  rounds.chunks =
      carries ? std::max<uint64_t>(slots / wanted_tiles, 3) - 2 : std::max<uint64_t>(chunks.count, 1);

  rounds.merges_by_rows =
      rounds.chunks > kFewChunks && attention.batches * attention.queries <= kFewRows / attention.heads;
  const uint64_t carried_row_bytes =
      !carries ? 0 : (rounds.merges_by_rows ? attention.value_dim : 2 * quads) * kQuadBytes;

  const uint64_t tile_bytes = (rounds.chunks * rounds.slot_bytes) + (kernel.rows() * carried_row_bytes);
  const uint64_t tiles =
      std::min({room / tile_bytes, kMaxRoundItems / rounds.chunks, kMaxRoundRows / kernel.rows()});
  rounds.queries = std::clamp<uint64_t>(tiles / attention.key_heads * kernel.rows() / attention.group(), 1,
                                        std::min(attention.queries, kMaxRoundItems));
  if (rounds.queries == attention.queries && mask_planes_are_even(attention))
    rounds.batches = std::clamp<uint64_t>(tiles / tiles_of(attention.queries), 1, attention.batches);

  const uint64_t items = rounds.batches * tiles_of(rounds.queries) * rounds.chunks;
  if (chunks.steps > 1)
    rounds.states = std::clamp<uint64_t>(room / 4 / footprint.state_bytes, 1, std::min(items, resident));
  rounds.slots_offset = rounds.states * footprint.state_bytes;
  // The prefetch of a cache that is not aligned reads a row from here instead.
  rounds.carried_offset =
      rounds.slots_offset + std::max(items * rounds.slot_bytes, sizeof(float) * kMaxHeadDim);
  rounds.workspace_bytes =
      rounds.carried_offset + (rounds.batches * rounds.queries * attention.heads * carried_row_bytes);
  return rounds;
}

}  // namespace

Chunks chunks_of(const Attention& attention, const AttentionKernel& kernel, const Target& target,
                 uint64_t split) {
  const auto keys = static_cast<int64_t>(attention.keys);
  const auto window = static_cast<int64_t>(std::min(attention.window, 4 * kMaxAttentionLength));
  const int64_t end_position = attention.first_position + static_cast<int64_t>(attention.queries);
  const int64_t first = window != 0 ? attention.first_position - window + 1 : 0;
  const int64_t end = attention.is_causal ? end_position : window != 0 ? end_position + window - 1 : keys;
  if (std::max<int64_t>(first, 0) >= std::min(end, keys)) return {};

  Chunks chunks{.first_key = static_cast<uint64_t>(std::max<int64_t>(first, 0)) / kernel.step * kernel.step};
  chunks.keys =
      std::min(round_up(static_cast<uint64_t>(end), kernel.step), attention.keys) - chunks.first_key;
  const uint64_t steps = divide_up(chunks.keys, kernel.step);
  const uint64_t count = kernel.is_fixed_point ? fixed_point_split(kernel, attention, target, steps, split)
                                               : std::max(split, divide_up(steps, kMaxChunkSteps));
  chunks.steps = divide_up(steps, count);
  chunks.count = divide_up(steps, chunks.steps);
  return chunks;
}

bool writes_output(const Attention& attention, const Chunks& chunks) {
  const TensorDesc& output = attention.output;
  const TensorDesc dense = with_dense_strides(attention).output;
  return chunks.count == 1 && !attention.has_sinks && output.type == Type::f32 &&
         attention.value_dim % 4 == 0 && output.element_stride == 1 &&
         (attention.heads == 1 || output.head_stride == dense.head_stride) &&
         (attention.queries == 1 || output.row_stride == dense.row_stride) &&
         (attention.batches == 1 || output.batch_stride == dense.batch_stride);
}

bool mask_planes_are_even(const Attention& attention) {
  if (!attention.has_mask || attention.mask_batches == 1) return true;
  return attention.mask_batches == attention.batches &&
         (attention.mask_heads == 1 ||
          attention.mask.batch_stride == attention.mask_heads * attention.mask.head_stride);
}

Rounds rounds_of(const Attention& attention, const AttentionKernel& kernel, const Chunks& chunks,
                 const Target& target, uint64_t workspace_limit) {
  const AttentionFootprint footprint = footprint_of(kernel, attention, target);
  const uint64_t resident = AttentionCosts(kernel, attention, target).resident();
  Rounds least{.workspace_bytes = kSaturated};
  for (uint64_t room = kMostSlotBytes; room != 0; room /= 2) {
    const Rounds rounds = kernel.is_fixed_point
                              ? fixed_point_rounds(room, attention, kernel, chunks)
                              : rounds_within(room, attention, kernel, chunks, footprint, resident);
    if (rounds.workspace_bytes <= workspace_limit) return rounds;
    if (rounds.workspace_bytes < least.workspace_bytes) least = rounds;
  }
  return least;
}

}  // namespace anygemm::host
