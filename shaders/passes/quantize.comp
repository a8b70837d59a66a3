#version 460
// Quantizes activations to the blocks of gemm/layouts/quantized_activations.glsl.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "gemm/layouts/quantized_activations.glsl"
#include "gemm/load/run.glsl"

const uint B_ROWS = TILE_M;
#define SIDE(name) B_##name
#include "gemm/load/sub_block_reader.glsl"

#ifdef PORTABLE
#include "gemm/portable/quantize_block.glsl"
#else
#include "passes/parts/quantize_block.glsl"
#endif

void process_item(uint item) {
  PackWork work = locate_pack_work(item, B_K_MAJOR);
  B_start_reading(work.plain);
  B_load_checked();
  UNROLLED(i, B_SUB_BLOCKS) {
    uvec2 place = uvec2(work.plain.first_row, work.plain.first_k / 32u) + B_sub_block_place(i);
    if (!B_owns_sub_block(i) || place.x >= args.side.rows || place.y >= args.k / 32u) continue;
    quantize_q8_block(advance(packed_line(work, place.x), place.y, ACTIVATION_BLOCK_BYTES), i);
  }
}

#include "common/pass_main.glsl"
