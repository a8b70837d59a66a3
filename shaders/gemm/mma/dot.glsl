// The MMA of the `dot` family, and its operands: packed int8 dot products (DP4A), a sub-block at a time.
#include "gemm/mma/dot_product.glsl"

#ifdef FORMAT
#include "gemm/load/dot_weights.glsl"
#else
#define SIDE(name) A_##name
#include "gemm/load/dot_operand.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/dot_operand.glsl"
#undef SIDE
#endif

#ifdef HAS_GUARD
#include "gemm/portable/dot_mma.glsl"
#else
Accum add_sub_blocks(Int8SubBlock a, Int8SubBlock b, Accum sum) {
#ifdef FORMAT
  int low = add_dots(a.values[0], b.values[0], 0);
  if (SUB_BLOCK_SCALES == 2u) {
    float high = float(add_dots(a.values[1], b.values[1], 0));
    float inner = fma(float(low), a.factors.x, high * a.factors.y);
    if (HAS_TWO_OFFSETS)
      UNROLLED(side, 2u) inner = fma(a.half_terms[side], b.half_terms[side], inner);
    return fma(inner, b.factors.x, sum);
  }
  sum = fma(float(add_dots(a.values[1], b.values[1], low)) * a.factors.x, b.factors.x, sum);
  return HAS_OFFSET ? fma(a.factors.y, b.factors.y, sum) : sum;
#else
  return add_dots(a.values[1], b.values[1], add_dots(a.values[0], b.values[0], sum));
#endif
}
#endif

void multiply(uint stage) {
  [[dont_unroll]] for (uint k_index = 0u; k_index < FRAGMENTS_K; ++k_index) UNROLLED(i, FRAGMENTS_M) {
    Int8SubBlock a[4];
    UNROLLED(row, 4u) a[row] = A_sub_block(stage, k_index, grid_mn().x + i * GRID_M, row);
    UNROLLED(j, FRAGMENTS_N)
      UNROLLED(column, 4u) {
        Int8SubBlock b = B_sub_block(stage, k_index, grid_mn().y + j * GRID_N, column);
        UNROLLED(row, 4u) {
          uint quad = (4u * i + row) * FRAGMENTS_N + j;
          accumulators[quad][column] = add_sub_blocks(a[row], b, accumulators[quad][column]);
        }
      }
  }
}
