#version 460
// Rewrites dense operands, in any layout and type, as the fragments that the matrix kernel reads directly;
// or, with UNPACK, does the reverse. One dispatch takes A's blocks and then B's.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#define PACKS_BOTH_SIDES
#include "passes/pack_work.glsl"
#include "common/row_scales.glsl"
#include "gemm/load/run.glsl"
#include "common/bytes.glsl"
#include "gemm/mma/matrix_unit.glsl"

shared uvec4 arena[GREATER(STAGED_SIZE(TILE_M, A_K_MAJOR), STAGED_SIZE(TILE_M, B_K_MAJOR))];
#ifdef UNIT_F16
shared uvec4 row_words[DIVIDE_UP(TILE_M, 4u)];
#endif

uint padded_depth() { return (DIVIDE_UP(args.depth, UNIT_K) + 1u) * UNIT_K; }

#define SIDE(name) A_##name
#include "gemm/store/packed_block.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/store/packed_block.glsl"
#undef SIDE

void take_item(uint item) {
  uint index = args.first_item + item;
  // Backwards, so that the rows which the product reads first are still in the last cache.
  if (A_PACKED && index < args.first_b_item) A_move_block(args.side, args.first_b_item - 1u - index);
  if (B_PACKED && index >= args.first_b_item) B_move_block(args.b_side, index - args.first_b_item);
}

#include "passes/pass_main.glsl"
