#version 460
// Quantizes activations to the blocks of gemm/layouts/quantized_activations.glsl. Each 32 along K are scaled
// so that their largest magnitude is 127.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "gemm/layouts/quantized_activations.glsl"
#include "gemm/load/run.glsl"

const uint B_ROWS = TILE_M;
#define SIDE(name) B_##name
#include "gemm/load/sub_block_reader.glsl"

#ifdef PORTABLE
#include "gemm/portable/quantize.glsl"
#else
void quantize_q8_block(Address q8_block, uint sub_block) {
  // Compared as integers, so that a NaN or an infinity becomes the scale and reaches the result.
  uint largest = 0u;
  UNROLLED(i, 32u) largest = max(largest, floatBitsToUint(B_sub_block_element(sub_block, i)) & 0x7fffffffu);
  float scale = uintBitsToFloat(largest) / 127.0;
  // Below this the reciprocal would overflow, so such a block rounds to zeros.
  float reciprocal = scale > 1e-36 ? 1.0 / scale : 0.0, sum = 0.0;
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      vec4 values;
      UNROLLED(i, 4u)
        values[i] = roundEven(B_sub_block_element(sub_block, 16u * side + 4u * quad + i) * reciprocal);
      words[quad] = round_to_bytes(values);
      sum += values.x + values.y + values.z + values.w;
    }
    Words4(q8_block).at[side] = words;
  }
  Words4(q8_block).at[2] = uvec4(floatBitsToUint(vec2(scale, scale * sum)), 0u, 0u);
}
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
