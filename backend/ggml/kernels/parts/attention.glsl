// What the two attention kernels share. An item is a tile of queries against one split of the keys. The
// queries of a tile have one key head, so grouped-query heads read their keys and values once. An f16 cache
// gets modules of its own, with ALL_F16: the other types' code, though dead, would make NVIDIA's compiler
// keep the accumulators in memory.
#include "../interfaces/attention.h"
#include "blocks.glsl"
#include "mask.glsl"

const uint KEY_QUADS = KEY_DIM / 4u, VALUE_QUADS = VALUE_DIM / 4u;

struct Tile {
  uint key_head, first_row, split, batch, first_key, end_key;
  Address keys, values;
};

struct Query {
  bool is_real;  // One past the last repeats that one, and is not stored.
  uint token, head;
};

uint key_heads() { return halves_of(key_heads_and_gqa_ratio).x; }
uint gqa_ratio() { return halves_of(key_heads_and_gqa_ratio).y; }

Tile tile_of(uint item) {
  uint tiles = DIVIDE_UP(tokens * gqa_ratio(), ROWS),
       split_keys = DIVIDE_UP(key_count, splits * BLOCK) * BLOCK;
  Tile tile;
  tile.key_head = take(item, key_heads());
  // Under a causal mask the last queries have the most to do, so they start first.
  tile.first_row = (tiles - 1u - take(item, tiles)) * ROWS;
  tile.split = take(item, splits);
  tile.batch = item;
  tile.first_key = tile.split * split_keys;
  tile.end_key = min(tile.first_key + split_keys, key_count);
  tile.keys = row_address(keys, uvec3(0u, tile.key_head, tile.batch));
  tile.values = row_address(values, uvec3(0u, tile.key_head, tile.batch));
  return tile;
}

Query query_of(Tile tile, uint row) {
  uint index = min(tile.first_row + row, tokens * gqa_ratio() - 1u);
  return Query(index == tile.first_row + row, index / gqa_ratio(),
               tile.key_head * gqa_ratio() + index % gqa_ratio());
}

Address query_row(Tile tile, uint row) {
  Query query = query_of(tile, row);
  return row_address(queries, uvec3(query.token, query.head, tile.batch));
}

// A key past the last repeats that one, and is masked.
Address key_row(Tile tile, uint key) { return advance(tile.keys, min(key, key_count - 1u) * keys.stride1); }
Address value_row(Tile tile, uint key) {
  return advance(tile.values, min(key, key_count - 1u) * values.stride1);
}

Address mask_row(Tile tile, Query query) {
  uvec2 extent = halves_of(mask_heads_and_batches);
  uint plane = wrapped(tile.batch, extent.y) * extent.x + wrapped(query.head, extent.x);
  return advance(mask, plane * mask_rows + query.token, 2u * key_count);
}

const uint HIDDEN = 0xfc00u;  // Minus infinity as an f16.

float score_of(float scaled_dot, float mask_value, float slope) {
  float score = scaled_dot;
  if (IS_CAPPED != 0u) score = cap * bounded_tanh(score);
  return masked(score, mask_value, slope);
}

// Blocks that the mask hides from the whole tile are skipped. The votes alternate between two places, so that
// one barrier a block is enough.
shared uint votes[2];
uint ballot_number = 0u;

void open_voting() {
  if (THREAD < 2u) votes[THREAD] = 0u;
  barrier();
}

bool anyone(bool vote) {
  ++ballot_number;
  if (vote) votes[ballot_number % 2u] = ballot_number;
  barrier();
  return votes[ballot_number % 2u] == ballot_number;
}

// A partial result is the unscaled accumulators, and then a quad with their peak score and their total
// weight.
void store_result(Tile tile, Query query, uint quad, vec4 accumulators, float peak, float total) {
  uint row = (tile.batch * tokens + query.token) * key_heads() * gqa_ratio() + query.head;
  if (IS_PARTIAL != 0u) {
    Words4 partial = Words4(advance(target, row * splits + tile.split, 16u * (VALUE_QUADS + 1u)));
    partial.at[quad] = floatBitsToUint(accumulators);
    if (quad == 0u) partial.at[VALUE_QUADS] = floatBitsToUint(vec4(peak, total, 0.0, 0.0));
  } else {
    Words4(advance(target, row, 16u * VALUE_QUADS)).at[quad] =
        floatBitsToUint(total == 0.0 ? vec4(0.0) : accumulators / total);
  }
}
