// What chunk_totals.glsl needs from the `scalar` and `dot` families, whose fragments are four by four.
Accum4 totals[ACCUM_QUADS];

void clear_accumulators() {
  UNROLLED(i, ACCUM_QUADS) accumulators[i] = Accum4(0);
}
void collect_accumulators() {}

void emit_total(Destination to, uint quad) {
  uint i = quad / FRAGMENTS_N / 4u, line = quad / FRAGMENTS_N % 4u, j = quad % FRAGMENTS_N;
  uvec2 corner = corner_of(i, j);
  Accum4 values = totals[quad];
  if (D_M_MAJOR)
    UNROLLED(row, 4u) values[row] = totals[(4u * i + row) * FRAGMENTS_N + j][line];
  if (D_M_MAJOR) corner = corner.yx;
  emit_quad(to, corner.x + line, corner.y, values);
}

#include "gemm/portable/chunk_totals.glsl"
