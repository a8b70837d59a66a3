// Deals a tile's slices of 32 elements to the whole workgroup. The includer defines SIDE(name) and
// SIDE(ROWS).

const uint SIDE(ROW_SLICES) = GREATER(TILE_K / 32u, 1u);
const uint SIDE(TILE_SLICES) = SIDE(ROWS) * SIDE(ROW_SLICES);
const uint SIDE(SLICES) = DIVIDE_UP(SIDE(TILE_SLICES), THREADS);

bool SIDE(owns_slice)(uint i) {
  return (i + 1u) * THREADS <= SIDE(TILE_SLICES) || i * THREADS + THREAD < SIDE(TILE_SLICES);
}

// The row and the slice. Eight neighbours take two slices of four rows, whose stores to shared memory
// then fall in different banks.
uvec2 SIDE(slice_place)(uint i) {
  uint index = SIDE(owns_slice)(i) ? i * THREADS + THREAD : 0u;
  if (SIDE(ROW_SLICES) % 2u != 0u) return uvec2(index % SIDE(ROWS), index / SIDE(ROWS));
  uint pairs = GREATER(SIDE(ROW_SLICES) / 2u, 1u);
  return uvec2(index / (8u * pairs) * 4u + index / 2u % 4u, index / 8u % pairs * 2u + index % 2u);
}
