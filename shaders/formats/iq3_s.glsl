// IQ3_S: an f16 factor, the low bytes of 64 indexes, their high bits, the signs, and a scale for each 32
// weights.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 110u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 4u;
const uint CODE_LENGTH = 4u, LOW_BITS = 8u, HIGH_BITS = 1u, SIGN_BITS = 8u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (2u + 8u * (sub_block) + (i)))
#define HIGH_BIT(sub_block, i) (8u * (66u + (sub_block)) + (i))
#define SIGNS_BIT(sub_block, octet) (8u * (74u + 4u * (sub_block) + (octet)))
#define SCALE_BIT(sub_block) (8u * 106u + 4u * (sub_block))
#define LEVELS_OF(digits) (0x01010101u + 2u * (digits))

const uvec2 CODEBOOK[128] = {
#include "formats/codebooks/iq3_s.inc"
};

vec2 scale_and_offset(Header header, uint scale_index) {
  return vec2(odd_multiple(header_f16(header, 0u), header.own & 15u), 0.0);
}
