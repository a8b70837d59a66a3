// The thread map that spreads a tile's sub-blocks of 32 elements over the workgroup. The includer defines
// SIDE(name) and SIDE(ROWS).

const uint SIDE(ROW_SUB_BLOCKS) = GREATER(TILE_K / 32u, 1u);
const uint SIDE(TILE_SUB_BLOCKS) = SIDE(ROWS) * SIDE(ROW_SUB_BLOCKS);
const uint SIDE(SUB_BLOCKS) = DIVIDE_UP(SIDE(TILE_SUB_BLOCKS), THREADS);

bool SIDE(owns_sub_block)(uint i) {
  return (i + 1u) * THREADS <= SIDE(TILE_SUB_BLOCKS) || i * THREADS + THREAD < SIDE(TILE_SUB_BLOCKS);
}

// The row and the sub-block. Eight neighbours take two sub-blocks of four rows, so that their stores to
// shared memory fall in different banks.
uvec2 SIDE(sub_block_place)(uint i) {
  uint index = SIDE(owns_sub_block)(i) ? i * THREADS + THREAD : 0u;
  if (SIDE(ROW_SUB_BLOCKS) % 2u != 0u) return uvec2(index % SIDE(ROWS), index / SIDE(ROWS));
  uint pairs = GREATER(SIDE(ROW_SUB_BLOCKS) / 2u, 1u);
  return uvec2(index / (8u * pairs) * 4u + index / 2u % 4u, index / 8u % pairs * 2u + index % 2u);
}
