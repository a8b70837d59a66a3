// NVFP4: four unsigned E4M3 scales, and 64 E2M1 floats.
const uint SUB_BLOCKS_PER_BLOCK = 2u, BLOCK_BYTES = 36u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 4u;
const uint LOW_BITS = 4u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (4u + 16u * (sub_block) + (i) / 16u * 8u + (i) % 8u) + (i) / 8u % 2u * 4u)

#include "formats/parts/e2m1_values.glsl"

// Half of the E4M3 number. As in ggml, the byte 0x7f gives zero, and the top bit is otherwise ignored.
vec2 scale_and_offset(Header header, uint scale_index) {
  uint byte = (header.word[0] >> (8u * scale_index)) & 0xffu;
  header.word[0] = byte == 0x7fu ? 0u : (byte & 0x7fu) << 7;
  return vec2(scaled_f16(header_f16(header, 0u), 128), 0.0);
}
