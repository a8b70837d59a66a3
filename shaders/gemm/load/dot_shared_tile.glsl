// One operand of the `dot` family in shared memory: sub-blocks of 32 signed bytes, and two floats for each.
// The includer defines SIDE(name) and SIDE(ROWS).

// The spare word spreads the stores of neighbouring sub-blocks over the banks.
const uint SIDE(STRIDE) = SIDE(ROWS) + 1u;
shared uvec4 SIDE(tile)[STAGES * FRAGMENTS_K * 2u * SIDE(STRIDE)];
#ifdef FORMAT
// Any half terms follow all the factors.
const uint SIDE(FACTOR_COUNT) = STAGES * FRAGMENTS_K * SIDE(ROWS);
shared vec2 SIDE(factors)[(HAS_TWO_OFFSETS ? 2u : 1u) * SIDE(FACTOR_COUNT)];
#endif

// Neighbouring invocations read the same row of neighbouring fragments, so those lie together.
uint SIDE(slot)(uint row) { return row % 4u * (SIDE(ROWS) / 4u) + row / 4u; }

void SIDE(store_sub_block)(uint stage, uvec2 place, Int8SubBlock sub_block) {
  uint line = stage * FRAGMENTS_K + place.y;
  UNROLLED(i, 2u) SIDE(tile)[(2u * line + i) * SIDE(STRIDE) + SIDE(slot)(place.x)] = sub_block.values[i];
#ifdef FORMAT
  uint at = line * SIDE(ROWS) + SIDE(slot)(place.x);
  SIDE(factors)[at] = sub_block.factors;
  if (HAS_TWO_OFFSETS) SIDE(factors)[SIDE(FACTOR_COUNT) + at] = sub_block.half_terms;
#endif
}

Int8SubBlock SIDE(sub_block)(uint stage, uint k_index, uint quad, uint row) {
  uint line = stage * FRAGMENTS_K + k_index, slot = row * (SIDE(ROWS) / 4u) + quad;
  Int8SubBlock sub_block;
  UNROLLED(i, 2u) sub_block.values[i] = SIDE(tile)[(2u * line + i) * SIDE(STRIDE) + slot];
#ifdef FORMAT
  sub_block.factors = SIDE(factors)[line * SIDE(ROWS) + slot];
  if (HAS_TWO_OFFSETS) sub_block.half_terms = SIDE(factors)[SIDE(FACTOR_COUNT) + line * SIDE(ROWS) + slot];
#endif
  return sub_block;
}
