// IQ1_S: an f16 factor and the low bytes of 32 indexes. Each 32 weights then have 16 bits, with their
// indexes' high bits, a scale, and the sign of an offset that is an eighth of the scale.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 50u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 4u;
const uint CODE_LENGTH = 8u, LOW_BITS = 8u, HIGH_BITS = 3u, SIGN_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 1u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = true;

#define LOW_BIT(sub_block, i) (8u * (2u + 4u * (sub_block) + (i)))
#define HIGH_BIT(sub_block, i) (8u * (34u + 2u * (sub_block)) + 3u * (i))
#define SCALE_BIT(sub_block) HIGH_BIT(sub_block, 4u)
#define CODES_OF(digits, index) (digits)

const uvec2 CODEBOOK[512] = {
#include "formats/codebooks/iq1.inc"
};

vec2 scale_and_offset(Header header, uint scale_index) {
  float scale = odd_multiple(header_f16(header, 0u), header.own & 7u);
  return vec2(scale, uintBitsToFloat(floatBitsToUint(halved(scale, 3u)) ^ ((header.own & 8u) << 28)));
}
