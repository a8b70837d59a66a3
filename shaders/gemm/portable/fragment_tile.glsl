// As gemm/load/dot_tile.glsl, but laid out for cooperative matrices. The includer defines SIDE(name) and
// SIDE(ROWS).

// A unit that is 32 deep would add a slice's halves, which may have a scale each. With zeros between them, it
// can be given one half at a time.
const bool SIDE(HAS_GAPS) = SIDE(IS_LEFT) ? SLICE_SCALES * UNIT_K == 64u : false;
const uint SIDE(SLICE_WORDS) = SIDE(HAS_GAPS) ? 3u : 2u;
const uint SIDE(PITCH) = STEP_SLICES * SIDE(SLICE_WORDS) | 1u;
shared uvec4 SIDE(tile)[BUFFERS * SIDE(ROWS) * SIDE(PITCH)];
// [copy][slice][factor][row]
shared vec4 SIDE(factors)[BUFFERS * STEP_SLICES * 2u * SIDE(ROWS) / 4u];

uint SIDE(first_word)(uint copy, uint row, uint slice) {
  return (copy * SIDE(ROWS) + row) * SIDE(PITCH) + slice * SIDE(SLICE_WORDS);
}

uint SIDE(factor_quad)(uint copy, uint row, uint slice, uint factor) {
  return (((copy * STEP_SLICES + slice) * 2u + factor) * SIDE(ROWS) + row) / 4u;
}

void SIDE(store_slice)(uint copy, uvec2 place, DotSlice slice) {
  uint first = SIDE(first_word)(copy, place.x, place.y);
  SIDE(tile)[first] = slice.values[0];
  if (SIDE(HAS_GAPS)) SIDE(tile)[first + 1u] = uvec4(0u);
  SIDE(tile)[first + SIDE(SLICE_WORDS) - 1u] = slice.values[1];
  UNROLLED(i, 2u)
    SIDE(factors)[SIDE(factor_quad)(copy, place.x, place.y, i)][place.x % 4u] = slice.factors[i];
}

DotSlice SIDE(slice)(uint row, uint index) {
  uint first = SIDE(first_word)(0u, row, index);
  DotSlice slice;
  slice.values = uvec4[2](SIDE(tile)[first], SIDE(tile)[first + SIDE(SLICE_WORDS) - 1u]);
  UNROLLED(i, 2u) slice.factors[i] = SIDE(factors)[SIDE(factor_quad)(0u, row, index, i)][row % 4u];
  return slice;
}

// `word` counts 16 bytes into the slice.
SIDE(Fragment) SIDE(bytes)(uint copy, uint row, uint slice, uint word) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, SIDE(tile), SIDE(first_word)(copy, row, slice) + word, SIDE(PITCH),
              SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor : gl_CooperativeMatrixLayoutColumnMajor);
  return fragment;
}

// With a stride of zero, each element gets the factor of its own row of this operand.
Accumulator SIDE(spread_factors)(uint copy, uint row, uint slice, uint factor) {
  Accumulator factors;
  coopMatLoad(factors, SIDE(factors), SIDE(factor_quad)(copy, row, slice, factor), 0u,
              SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutColumnMajor : gl_CooperativeMatrixLayoutRowMajor);
  return factors;
}
