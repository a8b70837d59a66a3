// One operand of gemm/mma/dot_matrix.glsl in shared memory. It is like gemm/load/dot_shared_tile.glsl, but
// laid out for cooperative matrices. The includer defines SIDE(name) and SIDE(ROWS).

// An MMA whose K is 32 would add a sub-block's halves together, though they may have a scale each. With zeros
// between the halves, it can be given one at a time.
const bool SIDE(HAS_GAPS) = SIDE(IS_LEFT) ? SUB_BLOCK_SCALES * MMA_K == 64u : false;
const uint SIDE(SUB_BLOCK_WORDS) = SIDE(HAS_GAPS) ? 3u : 2u;
const uint SIDE(STRIDE) = (STEP_SUB_BLOCKS * SIDE(SUB_BLOCK_WORDS)) | 1u;
shared uvec4 SIDE(tile)[STAGES * SIDE(ROWS) * SIDE(STRIDE)];
// [stage][sub-block][factor][row]. Any half terms count as the last two factors.
const uint SIDE(FACTORS) = HAS_TWO_OFFSETS ? 4u : 2u;
shared vec4 SIDE(factors)[STAGES * STEP_SUB_BLOCKS * SIDE(FACTORS) * SIDE(ROWS) / 4u];

uint SIDE(first_word)(uint stage, uint row, uint sub_block) {
  return (stage * SIDE(ROWS) + row) * SIDE(STRIDE) + sub_block * SIDE(SUB_BLOCK_WORDS);
}

uint SIDE(factor_quad)(uint stage, uint row, uint sub_block, uint factor) {
  return (((stage * STEP_SUB_BLOCKS + sub_block) * SIDE(FACTORS) + factor) * SIDE(ROWS) + row) / 4u;
}

void SIDE(store_sub_block)(uint stage, uvec2 place, Int8SubBlock sub_block) {
  uint first = SIDE(first_word)(stage, place.x, place.y);
  SIDE(tile)[first] = sub_block.values[0];
  if (SIDE(HAS_GAPS)) SIDE(tile)[first + 1u] = uvec4(0u);
  SIDE(tile)[first + SIDE(SUB_BLOCK_WORDS) - 1u] = sub_block.values[1];
  vec4 factors = vec4(sub_block.factors, sub_block.half_terms);
  UNROLLED(i, SIDE(FACTORS))
    SIDE(factors)[SIDE(factor_quad)(stage, place.x, place.y, i)][place.x % 4u] = factors[i];
}

Int8SubBlock SIDE(sub_block)(uint row, uint index) {
  uint first = SIDE(first_word)(0u, row, index);
  Int8SubBlock sub_block;
  sub_block.values = uvec4[2](SIDE(tile)[first], SIDE(tile)[first + SIDE(SUB_BLOCK_WORDS) - 1u]);
  vec4 factors = vec4(0.0);
  UNROLLED(i, SIDE(FACTORS)) factors[i] = SIDE(factors)[SIDE(factor_quad)(0u, row, index, i)][row % 4u];
  sub_block.factors = factors.xy;
  sub_block.half_terms = factors.zw;
  return sub_block;
}

// `word` counts 16 bytes into the sub-block.
SIDE(Fragment) SIDE(bytes)(uint stage, uint row, uint sub_block, uint word) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, SIDE(tile), SIDE(first_word)(stage, row, sub_block) + word, SIDE(STRIDE),
              SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor : gl_CooperativeMatrixLayoutColumnMajor);
  return fragment;
}

// With a stride of zero, each element gets the factor of its own row of this operand.
Accumulator SIDE(spread_factors)(uint stage, uint row, uint sub_block, uint factor) {
  Accumulator factors;
  coopMatLoad(factors, SIDE(factors), SIDE(factor_quad)(stage, row, sub_block, factor), 0u,
              SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutColumnMajor : gl_CooperativeMatrixLayoutRowMajor);
  return factors;
}
