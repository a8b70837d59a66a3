#pragma once

#include <cstdint>
#include <optional>

#include "host/ops/attention/kernel.h"

// How attention is divided, and where the parts lie in the workspace.
//
// The keys are cut into chunks, each of which adds from zero. Their partial results are then added in order.
// So at the level `run` the chunks, with the kernel, set the bits of a result, and nothing else here does.
//
// Only some items have room in the workspace at a time. They make a round, whose sums are carried to the next
// one along the keys. So the workspace has a bound, however many queries and keys there are.
namespace anygemm::host {

// The shader counts a chunk's steps in 10 bits, and a round's items in 16.
inline constexpr uint64_t kMaxChunkSteps = 992;
inline constexpr uint64_t kMaxRoundItems = 65535;
// The shaders divide a round's rows in f32.
inline constexpr uint64_t kMaxRoundRows = uint64_t{1} << 19U;
// At the start of each slot.
inline constexpr uint64_t kClassBytes = 256;

struct Chunks {
  // The keys that some query can reach, widened to whole steps.
  uint64_t first_key = 0;
  uint64_t keys = 0;
  uint64_t steps = 1;  // Of each chunk but perhaps the last.
  uint64_t count = 0;
};

// As nearly `split` chunks as the limits allow.
Chunks chunks_of(const Attention& attention, const AttentionKernel& kernel, const Target& target,
                 uint64_t split);

// Whether the main kernel stores the output itself, so that no merge follows.
bool writes_output(const Attention& attention, const Chunks& chunks);

// Whether one stride leads from plane to plane of the mask, through its heads and its batches. If not, a
// round has one batch.
bool mask_planes_are_even(const Attention& attention);

struct Rounds {
  // The most of each in one round. A round of several batches has all of their queries.
  uint64_t batches = 1;
  uint64_t queries = 1;
  uint64_t chunks = 1;
  bool merges_by_rows = false;  // See shaders/attention/merge.comp.

  // The workspace holds the states of stopped items, then a slot for each item, then the carried sums.
  uint64_t states = 0;
  uint64_t slots_offset = 0;
  uint64_t slot_bytes = 0;
  uint64_t partial_offset = 0;  // In a slot.
  uint64_t carried_offset = 0;
  uint64_t workspace_bytes = 0;
};

// The largest that fit the limit, or else the smallest. With its own size as the limit it gives the same
// again.
Rounds rounds_of(const Attention& attention, const AttentionKernel& kernel, const Chunks& chunks,
                 const Target& target, uint64_t workspace_limit);

}  // namespace anygemm::host
