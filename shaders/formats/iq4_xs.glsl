// IQ4_XS: 256 of IQ4_NL's codes. Each 32 have a 6-bit scale under one f16 factor.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 136u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 8u;
const uint LOW_BITS = 4u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) SPLIT_NIBBLE_BIT(8u + 16u * (sub_block), i)

#include "formats/parts/iq4_values.glsl"

vec2 scale_and_offset(Header header, uint scale_index) {
  uint scale = ((header.word[1] >> (4u * scale_index)) & 15u) |
               (((header.word[0] >> (16u + 2u * scale_index)) & 3u) << 4);
  return vec2(scaled_f16(header_f16(header, 0u), int(scale) - 32), 0.0);
}
