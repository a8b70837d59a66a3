// The MMA of the `dot2` family, and its operands: dot products of pairs of f16, with f32 sums. An operand
// that is rounded to f16 keeps its range, as in the `matrix` family.
#include "common/dot2.glsl"
#include "common/row_scales.glsl"
#include "gemm/mma/fragments_f16.glsl"

const uint MMA_RUN_LENGTH = 8u, A_MIN_AMAX = MIN_DENSE_AMAX;
const uint A_FIRST_ROW_WORD = 0u, B_FIRST_ROW_WORD = TILE_M, ROW_WORDS = TILE_M + TILE_N;
const uint FLAGS_AT = TRACKS_ROW_AMAX ? ROW_WORDS / 4u : 0u;
shared uvec4 row_words[FLAGS_AT + 1u];

#define SIDE(name) A_##name
#include "gemm/load/dot2_operand.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/dot2_operand.glsl"
#undef SIDE
#include "gemm/rescaling.glsl"

void store_shared_scaled(uint stage, bool scales_rows) {
  A_store_shared(stage, scales_rows);
  B_store_shared(stage, scales_rows);
}

void store_shared(uint stage) { store_shared_scaled(stage, false); }

void multiply(uint stage) {
  UNROLLED(pair, TILE_K / 2u) {
    uvec4 a[FRAGMENTS_M], b[FRAGMENTS_N];
    UNROLLED(i, FRAGMENTS_M) a[i] = A_pairs(stage, pair, grid_mn().x + i * GRID_M);
    UNROLLED(j, FRAGMENTS_N) b[j] = B_pairs(stage, pair, grid_mn().y + j * GRID_N);
    UNROLLED(quad, ACCUM_QUADS) {
      uint row = quad / FRAGMENTS_N;
      UNROLLED(e, 4u)
        accumulators[quad][e] =
            add_dot2(a[row / 4u][row % 4u], b[quad % FRAGMENTS_N][e], accumulators[quad][e]);
    }
  }
}

void clear_accumulators() {
  UNROLLED(quad, ACCUM_QUADS) accumulators[quad] = vec4(0.0);
}

vec4 roots_at(bool is_tracked, uint first_word) {
  return is_tracked ? uintBitsToFloat(row_words[first_word / 4u]) : vec4(1.0);
}

void unscale_accumulators() {
  if (!is_rescaling) return;
  UNROLLED(quad, ACCUM_QUADS) {
    uint row = quad / FRAGMENTS_N;
    uvec2 corner = corner_of(row / 4u, quad % FRAGMENTS_N);
    precise vec4 roots =
                     roots_at(A_TRACKS_AMAX, corner.x)[row % 4u] * roots_at(B_TRACKS_AMAX, TILE_M + corner.y),
                 restored = accumulators[quad] * roots * roots;
    accumulators[quad] = restored;
  }
}
