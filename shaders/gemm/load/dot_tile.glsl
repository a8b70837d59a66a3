// One operand of the dot kernel in shared memory: slices of 32 signed bytes, and two floats for each.
// The includer defines SIDE(name) and SIDE(ROWS).

// The spare word spreads the stores of neighbouring slices over the banks.
const uint SIDE(PITCH) = SIDE(ROWS) + 1u;
shared uvec4 SIDE(tile)[BUFFERS * REPEAT_K * 2u * SIDE(PITCH)];
#ifdef FORMAT
shared vec2 SIDE(factors)[BUFFERS * REPEAT_K * SIDE(ROWS)];
#endif

// Neighbouring invocations read the same row of neighbouring groups of four, so those lie together.
uint SIDE(slot)(uint row) { return row % 4u * (SIDE(ROWS) / 4u) + row / 4u; }

void SIDE(store_slice)(uint copy, uvec2 place, DotSlice slice) {
  uint line = copy * REPEAT_K + place.y;
  UNROLLED(i, 2u) SIDE(tile)[(2u * line + i) * SIDE(PITCH) + SIDE(slot)(place.x)] = slice.values[i];
#ifdef FORMAT
  SIDE(factors)[line * SIDE(ROWS) + SIDE(slot)(place.x)] = slice.factors;
#endif
}

DotSlice SIDE(slice)(uint copy, uint depth, uint quad, uint row) {
  uint line = copy * REPEAT_K + depth, slot = row * (SIDE(ROWS) / 4u) + quad;
  DotSlice slice;
  UNROLLED(i, 2u) slice.values[i] = SIDE(tile)[(2u * line + i) * SIDE(PITCH) + slot];
#ifdef FORMAT
  slice.factors = SIDE(factors)[line * SIDE(ROWS) + slot];
#endif
  return slice;
}
