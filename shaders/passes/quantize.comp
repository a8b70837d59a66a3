#version 460
// Rounds activations to 8 bits for the dot kernel: each 32 along k are scaled so that their largest
// magnitude is 127.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/pack_work.glsl"
#include "gemm/load/activation_record.glsl"
#include "gemm/load/run.glsl"

const uint B_ROWS = TILE_M;
#define SIDE(name) B_##name
#include "gemm/load/slice_reader.glsl"

#ifdef PORTABLE
#include "gemm/portable/store_record.glsl"
#else
void store_record(Address record, uint slice) {
  // Compared as integers, so that a NaN or an infinity becomes the scale and reaches the result.
  uint largest = 0u;
  UNROLLED(i, 32u) largest = max(largest, floatBitsToUint(B_slice_element(slice, i)) & 0x7fffffffu);
  float scale = uintBitsToFloat(largest) / 127.0;
  // Below this the reciprocal would overflow. Such a slice rounds to zeros.
  float reciprocal = scale > 1e-36 ? 1.0 / scale : 0.0, sum = 0.0;
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      vec4 values;
      UNROLLED(i, 4u) values[i] = roundEven(B_slice_element(slice, 16u * side + 4u * quad + i) * reciprocal);
      words[quad] = round_to_bytes(values);
      sum += values.x + values.y + values.z + values.w;
    }
    Words4(record).at[side] = words;
  }
  Words4(record).at[2] = uvec4(floatBitsToUint(vec2(scale, scale * sum)), 0u, 0u);
}
#endif

void take_item(uint item) {
  PackWork work = locate_pack_work(item, B_K_MAJOR);
  B_start_reading(work.plain);
  B_read_ragged();
  UNROLLED(i, B_SLICES) {
    uvec2 place = uvec2(work.plain.first_row, work.plain.first_k / 32u) + B_slice_place(i);
    if (!B_owns_slice(i) || place.x >= args.side.rows || place.y >= args.depth / 32u) continue;
    store_record(advance(packed_line(work, place.x), place.y, RECORD_BYTES), i);
  }
}

#include "passes/pass_main.glsl"
