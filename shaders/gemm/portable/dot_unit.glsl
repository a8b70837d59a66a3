// The arithmetic of gemm/mma/dot.glsl, by the portable definition.
#include "gemm/portable/terms.glsl"

// On the splat, compilers drop all but one of the four.
float add_slices(DotSlice a, DotSlice b, float sum) {
  Terms terms = Terms(vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0));
  set_term(terms, 0u, a, b);
  return device_sum(vec4(sum), device_terms(terms)).x;
}

vec4 redo_step(uint quad, vec4 sums) {
  uint row = quad / REPEAT_N;
  uvec2 corner = corner_of(row / 4u, quad % REPEAT_N) / 4u;
  [[dont_unroll]] for (uint depth = 0u; depth < REPEAT_K; ++depth) {
    DotSlice a = A_slice(0u, depth, corner.x, row % 4u);
    Terms terms;
    UNROLLED(column, 4u) set_term(terms, column, a, B_slice(0u, depth, corner.y, column));
    sums = pinned_sum(sums, pinned_terms(terms));
  }
  return sums;
}
