// What chunk_sums.glsl needs of the scalar and dot kernels, whose sums are blocks of four by four.
Sum4 totals[SUM_QUADS];

void clear_sums() {
  UNROLLED(i, SUM_QUADS) sums[i] = Sum4(0);
}
void collect_sums() {}

void emit_total(Destination to, uint quad) {
  uint i = quad / REPEAT_N / 4u, line = quad / REPEAT_N % 4u, j = quad % REPEAT_N;
  uvec2 corner = corner_of(i, j);
  Sum4 values = totals[quad];
  if (D_M_MAJOR)
    UNROLLED(row, 4u) values[row] = totals[(4u * i + row) * REPEAT_N + j][line];
  if (D_M_MAJOR) corner = corner.yx;
  emit_quad(to, corner.x + line, corner.y, values);
}

#include "gemm/portable/chunk_sums.glsl"
