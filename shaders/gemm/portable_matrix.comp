#version 460
// The portable GEMM of quantized weights and quantized activations on int8 matrix units (tensor cores).
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "formats/dequantize/sub_block.glsl"
#include "gemm/mma/dot_product.glsl"
#include "gemm/mma/fragments.glsl"

#define HAS_GUARD
#define HAS_TOTALS
#define READS_AHEAD (!SPLIT_K)
bool is_prefetched;
#include "gemm/portable/guard.glsl"
#include "gemm/portable/terms.glsl"
#include "gemm/epilogue/epilogue.glsl"

const uint A_ROWS = TILE_M, B_ROWS = TILE_N, STEP_SUB_BLOCKS = TILE_K / SUB_BLOCK_LENGTH;
const bool USES_SHARED = true;
#include "gemm/load/dot_weights.glsl"

#include "gemm/load/both_readers.glsl"

// A scale that is not finite fails the chunk, which is then stored with care.
#define store_to_redo(stage) \
  A_store_shared(stage);     \
  B_store_shared(stage)

void store_shared(uint stage) {
  TRY_ON_DEVICE(A_store_shared(stage))
  if (has_failed) A_range.largest = INFINITY_BITS.x;
  B_store_shared(stage);
  // The barrier and the zero keep the next prefetch behind the last use of this one. Otherwise NVIDIA's
  // compiler loads into other registers, and waits for memory before the step in order to move them.
  subgroupBarrier();
  uint zero = (A_range.least | A_range.largest | B_range.least | B_range.largest) & opaque_zero();
  A_blocks.first_row += zero;
  B_activations.first_row += zero;
}

#include "gemm/mma/dot_matrix.glsl"
Accum4 totals[ACCUM_QUADS];

vec4 redo_step(uint quad, vec4 quad_sums) {
  uvec2 first = place_of(quad);
  [[dont_unroll]] for (uint sub_block = 0u; sub_block < STEP_SUB_BLOCKS; ++sub_block) {
    Terms terms;
    UNROLLED(e, 4u) {
      uvec2 place = first + uvec2(0u, e);
      set_term(terms, e, A_sub_block(row_at(place), sub_block), B_sub_block(column_at(place), sub_block));
    }
    quad_sums = pinned_sum(quad_sums, pinned_terms(terms));
  }
  return quad_sums;
}

void emit_total(Destination to, uint quad) {
  emit_quad(to, place_of(quad).x, place_of(quad).y, totals[quad]);
}

#include "gemm/portable/chunk_totals.glsl"

#include "gemm/main_loop.glsl"
