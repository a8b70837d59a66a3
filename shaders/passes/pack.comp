#version 460
// Packs dense operands, in any layout and type, as the fragments of gemm/layouts/packed_fragments.glsl; or,
// with UNPACK, does the reverse. One dispatch takes A's blocks and then B's.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#define PACKS_BOTH_SIDES
#include "passes/parts/pack_work.glsl"
#include "common/row_scales.glsl"
#include "gemm/load/run.glsl"
#include "common/bytes.glsl"
#include "gemm/mma/fragments.glsl"

shared uvec4 shared_memory[GREATER(STAGED_SIZE(TILE_M, A_K_MAJOR), STAGED_SIZE(TILE_M, B_K_MAJOR))];
#ifdef MMA_F16
shared uvec4 row_words[DIVIDE_UP(TILE_M, 4u)];
#endif

uint padded_k() { return (DIVIDE_UP(args.k, MMA_K) + 1u) * MMA_K; }

#define SIDE(name) A_##name
#include "passes/parts/pack_block.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "passes/parts/pack_block.glsl"
#undef SIDE

void process_item(uint item) {
  uint index = args.first_item + item;
  // Backwards, so that the rows which the GEMM reads first are still in the last-level cache.
  if (A_PACKED && index < args.first_b_item) A_move_block(args.side, args.first_b_item - 1u - index);
  if (B_PACKED && index >= args.first_b_item) B_move_block(args.b_side, index - args.first_b_item);
}

#include "common/pass_main.glsl"
