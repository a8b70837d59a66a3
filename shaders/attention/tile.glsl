// Turns an item into a tile and a chunk, and finds their rows in memory.
#include "attention/indices.glsl"

struct Tile {
  uint item, batch, key_head, first_row, first_key, first_query, last_query;
};
Tile tile;

struct Row {
  bool is_real;  // One past the last repeats that one, and is not stored.
  uint query, head;
};

uint row_count() { return query_count() * group_heads(); }

void locate_tile(uint item) {
  uint tiles = DIVIDE_UP(row_count(), ROWS);
  tile.item = item;
  tile.key_head = take_digit(item, key_heads());
  // Under a causal mask the last queries have the most to do, so they start first.
  tile.first_row = (tiles - 1u - take_digit(item, tiles)) * ROWS;
  tile.first_key = take_digit(item, chunk_count()) * chunk_steps() * STEP;
  tile.batch = item;
  tile.first_query = small_quotient(tile.first_row, group_heads());
  tile.last_query = small_quotient(min(tile.first_row + ROWS, row_count()) - 1u, group_heads());
}

Row row_of(uint row) {
  uint query = min(tile.first_row + row, row_count() - 1u), head = take_digit(query, group_heads());
  return Row(tile.first_row + row < row_count(), query, tile.key_head * group_heads() + head);
}

#define HEAD_ADDRESS(tensor, base, strides, index)                                     \
  advance(advance(base, tile.batch, uvec2(strides.batch, tensor##_BATCH_HIGH)), index, \
          uvec2(strides.head, tensor##_HEAD_HIGH))
#define IS_ALIGNED(tensor, dim, base, strides) \
  (IS_CONTIGUOUS(tensor) && dim % 8u == 0u &&  \
   (base.x | strides.row | strides.head | strides.batch) % 16u == 0u)

Address query_address(Row row) {
  return advance(HEAD_ADDRESS(QUERY, args.queries, args.query_strides, row.head), row.query,
                 uvec2(args.query_strides.row, QUERY_ROW_HIGH));
}

bool queries_are_aligned() { return IS_ALIGNED(QUERY, KEY_DIM, args.queries, args.query_strides); }

Address mask_address(Row row) {
  Address plane = advance(args.mask, tile.batch * MASK_BATCH_PLANES + row.head % MASK_HEADS,
                          uvec2(args.mask_plane_stride, MASK_HEAD_HIGH));
  return advance(plane, row.query, uvec2(args.mask_row_stride, MASK_ROW_HIGH));
}

bool mask_is_aligned() {
  return IS_CONTIGUOUS(MASK) && (args.mask.x | args.mask_row_stride | args.mask_plane_stride) % 16u == 0u;
}

const uint VALUE_QUADS = DIVIDE_UP(VALUE_DIM, 4u);
// A row of a partial result is its sums, and then a quad with their reference and their total weight.
const uint PARTIAL_ROW_BYTES = 16u * (VALUE_QUADS + 1u);

Address slot_address(uint item) {
#ifdef CLASSIFIES
  return advance(args.slots, item, args.slot_bytes);
#elif defined(PORTABLE)
  // The fixed-point kernels have no partial results.
  return advance(args.slots, item, PARTIAL_OFFSET);
#else
  return advance(args.slots, item, PARTIAL_OFFSET + (writes_result() ? 0u : ROWS * PARTIAL_ROW_BYTES));
#endif
}
