// The MMA of the `scalar` family, and its operands: plain multiply-adds, in the order of K.
#ifdef FORMAT
#include "gemm/load/scalar_weights.glsl"
#else
#define SIDE(name) A_##name
#include "gemm/load/scalar_operand.glsl"
#undef SIDE
#endif
#define SIDE(name) B_##name
#include "gemm/load/scalar_operand.glsl"
#undef SIDE

#ifdef HAS_GUARD
#include "gemm/portable/scalar_mma.glsl"
#endif

void multiply(uint stage) {
  UNROLLED(k, TILE_K) {
    Accum4 a[FRAGMENTS_M], b[FRAGMENTS_N];
    UNROLLED(i, FRAGMENTS_M) a[i] = A_quad(stage, k, grid_mn().x + i * GRID_M);
    UNROLLED(j, FRAGMENTS_N) b[j] = B_quad(stage, k, grid_mn().y + j * GRID_N);
    UNROLLED(i, 4u * FRAGMENTS_M) {
      UNROLLED(j, FRAGMENTS_N)
        accumulators[i * FRAGMENTS_N + j] =
            MULTIPLY_ADD(Accum4(a[i / 4u][i % 4u]), b[j], accumulators[i * FRAGMENTS_N + j]);
    }
  }
}
