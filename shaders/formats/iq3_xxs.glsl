// IQ3_XXS: an f16 factor, 64 indexes, and for each 32 weights a word with their signs and a scale.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 98u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 4u;
const uint CODE_LENGTH = 4u, LOW_BITS = 8u, HIGH_BITS = 0u, SIGN_BITS = 7u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (2u + 8u * (sub_block) + (i)))
#define SIGNS_BIT(sub_block, octet) (8u * (66u + 4u * (sub_block)) + 7u * (octet))
#define SCALE_BIT(sub_block) SIGNS_BIT(sub_block, 4u)
// 4 to 52 in steps of 8, and then 62.
#define LEVELS_OF(digits) (0x04040404u + 8u * (digits) + ((((digits) + 0x01010101u) >> 2) & 0x02020202u))

const uvec2 CODEBOOK[64] = {
#include "formats/codebooks/iq3_xxs.inc"
};

vec2 scale_and_offset(Header header, uint scale_index) {
  return vec2(odd_multiple(halved(header_f16(header, 0u), 2u), header.own & 15u), 0.0);
}
