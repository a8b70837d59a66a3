// The multiply unit of plain arithmetic, and its operands. Each sum is added to in the order of k.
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
#include "gemm/portable/scalar_unit.glsl"
#endif

void multiply(uint copy) {
  UNROLLED(depth, TILE_K) {
    Sum4 a[REPEAT_M], b[REPEAT_N];
    UNROLLED(i, REPEAT_M) a[i] = A_quad(copy, depth, worker().x + i * WORKERS_M);
    UNROLLED(j, REPEAT_N) b[j] = B_quad(copy, depth, worker().y + j * WORKERS_N);
    UNROLLED(i, 4u * REPEAT_M) {
      UNROLLED(j, REPEAT_N)
        sums[i * REPEAT_N + j] = MULTIPLY_ADD(Sum4(a[i / 4u][i % 4u]), b[j], sums[i * REPEAT_N + j]);
    }
  }
}
