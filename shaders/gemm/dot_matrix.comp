#version 460
// The `dot_matrix` family: quantized weights times 8-bit activations on int8 matrix units (tensor cores).
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"
#include "gemm/mma/fragments.glsl"

#include "gemm/epilogue/epilogue.glsl"

const uint A_ROWS = TILE_M, B_ROWS = TILE_N, STEP_SUB_BLOCKS = TILE_K / SUB_BLOCK_LENGTH;
const bool USES_SHARED = true, HAS_SECOND_FACTOR = HAS_OFFSET ? true : SUB_BLOCK_SCALES == 2u;
#include "gemm/load/dot_weights.glsl"

#include "gemm/load/both_readers.glsl"

void store_shared(uint stage) {
  A_store_shared(stage);
  B_store_shared(stage);
}

#include "gemm/mma/dot_matrix.glsl"

uint suspended_at(uint fragment) { return (gl_SubgroupID * FRAGMENT_COUNT + fragment) * MMA_M * MMA_N; }

void begin_accumulators(Work work, uint item) {
  UNROLLED(fragment, FRAGMENT_COUNT) {
    Accumulator start = Accumulator(0.0);
    if (work.resumes) {
      coopMatLoad(start, Accums(suspended_state_of(item)).at, suspended_at(fragment), MMA_N,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    fragment_sums[fragment] = start;
  }
}

void end_accumulators(Work work, uint item) {
  if (work.suspends) {
    UNROLLED(fragment, FRAGMENT_COUNT) {
      coopMatStore(fragment_sums[fragment], Accums(suspended_state_of(item)).at, suspended_at(fragment),
                   MMA_N, gl_CooperativeMatrixLayoutRowMajor);
    }
    return;
  }
  collect_accumulators();
  Destination to = locate_destination(work.tile, item);
  UNROLLED(quad, ACCUM_QUADS) emit_quad(to, place_of(quad).x, place_of(quad).y, accumulators[quad]);
}

#include "gemm/main_loop.glsl"
