// Loads quantized weights and quantized activations into shared memory, as sub-blocks of signed bytes.
#include "gemm/load/int8_sub_blocks.glsl"

#define SIDE(name) A_##name
#include "gemm/load/sub_block_map.glsl"
#ifdef MMA_INT8
#include "gemm/load/dot_matrix_tile.glsl"
#else
#include "gemm/load/dot_shared_tile.glsl"
#endif
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/sub_block_map.glsl"
#ifdef MMA_INT8
#include "gemm/load/dot_matrix_tile.glsl"
#else
#include "gemm/load/dot_shared_tile.glsl"
#endif
#undef SIDE
#include "gemm/load/weight_reader.glsl"

void A_store_shared(uint stage) {
  UNROLLED(i, A_SUB_BLOCKS) {
    if (!A_owns_sub_block(i)) continue;
    Int8SubBlock sub_block = to_int8_sub_block(A_sub_blocks[i]);
#ifdef HAS_GUARD
    UNROLLED(factor, 2u) track_range(A_range, sub_block.factors[factor]);
    if (HAS_TWO_OFFSETS)
      UNROLLED(side, 2u) track_range(A_range, sub_block.half_terms[side]);
#endif
    A_store_sub_block(stage, A_sub_block_place(i), sub_block);
  }
}

Int8SubBlock B_sub_blocks[B_SUB_BLOCKS];
Source B_activations;
const bool B_can_prefetch = true;

void B_start_reading(Source source) { B_activations = source; }

void B_prefetch() {
  UNROLLED(i, B_SUB_BLOCKS) B_sub_blocks[i] = load_q8_block(B_activations, B_sub_block_place(i));
  B_activations.first_k += STEP_STRIDE;
}

void B_load_checked() { B_prefetch(); }

void B_store_shared(uint stage) {
  UNROLLED(i, B_SUB_BLOCKS) {
    if (!B_owns_sub_block(i)) continue;
#ifdef HAS_GUARD
    track_range(B_range, B_sub_blocks[i].factors.x);
#endif
    B_store_sub_block(stage, B_sub_block_place(i), with_half_sums(B_sub_blocks[i]));
  }
}
