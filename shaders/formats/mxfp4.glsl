// MXFP4: a byte of exponent and 32 E2M1 floats.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 17u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 1u;
const uint LOW_BITS = 4u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) SPLIT_NIBBLE_BIT(1u, i)
#define HAS_WIDE_SCALES true

#include "formats/parts/e2m1_values.glsl"

// 2^(exponent - 128), which is subnormal for the two least exponents.
vec2 scale_and_offset(Header header, uint scale_index) {
  uint exponent = header.word[0] & 0xffu;
  return vec2(uintBitsToFloat(exponent < 2u ? 0x00200000u << exponent : (exponent - 1u) << 23), 0.0);
}
