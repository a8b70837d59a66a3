// The multiply unit of packed int8 dot products, and its operands. It takes a slice of 32 at a time.
#include "gemm/mma/dot_slice.glsl"

#ifdef FORMAT
#include "gemm/load/dot_weights.glsl"
#else
#define SIDE(name) A_##name
#include "gemm/load/dot_bytes.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/dot_bytes.glsl"
#undef SIDE
#endif

#ifdef HAS_GUARD
#include "gemm/portable/dot_unit.glsl"
#else
Sum add_slices(DotSlice a, DotSlice b, Sum sum) {
#ifdef FORMAT
  int low = add_dots(a.values[0], b.values[0], 0);
  if (SLICE_SCALES == 2u) {
    float high = float(add_dots(a.values[1], b.values[1], 0));
    return fma(fma(float(low), a.factors.x, high * a.factors.y), b.factors.x, sum);
  }
  sum = fma(float(add_dots(a.values[1], b.values[1], low)) * a.factors.x, b.factors.x, sum);
  return HAS_OFFSET ? fma(a.factors.y, b.factors.y, sum) : sum;
#else
  return add_dots(a.values[1], b.values[1], add_dots(a.values[0], b.values[0], sum));
#endif
}
#endif

void multiply(uint copy) {
  [[dont_unroll]] for (uint depth = 0u; depth < REPEAT_K; ++depth) UNROLLED(i, REPEAT_M) {
    DotSlice a[4];
    UNROLLED(row, 4u) a[row] = A_slice(copy, depth, worker().x + i * WORKERS_M, row);
    UNROLLED(j, REPEAT_N)
      UNROLLED(column, 4u) {
        DotSlice b = B_slice(copy, depth, worker().y + j * WORKERS_N, column);
        UNROLLED(row, 4u) {
          uint quad = (4u * i + row) * REPEAT_N + j;
          sums[quad][column] = add_slices(a[row], b, sums[quad][column]);
        }
      }
  }
}
