// The arithmetic of gemm/mma/dot.glsl, by the portable definition.
#include "gemm/portable/terms.glsl"

// Only one component of these vectors is used, so compilers drop the other three.
float add_sub_blocks(Int8SubBlock a, Int8SubBlock b, float sum) {
  Terms terms = NO_TERMS;
  set_term(terms, 0u, a, b);
  return device_sum(vec4(sum), device_terms(terms)).x;
}

vec4 redo_step(uint quad, vec4 sums) {
  uint row = quad / FRAGMENTS_N;
  uvec2 corner = corner_of(row / 4u, quad % FRAGMENTS_N) / 4u;
  [[dont_unroll]] for (uint k_index = 0u; k_index < FRAGMENTS_K; ++k_index) {
    Int8SubBlock a = A_sub_block(0u, k_index, corner.x, row % 4u);
    Terms terms;
    UNROLLED(column, 4u) set_term(terms, column, a, B_sub_block(0u, k_index, corner.y, column));
    sums = pinned_sum(sums, pinned_terms(terms));
  }
  return sums;
}
