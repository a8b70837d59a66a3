// IQ1_M: the low bytes of 32 indexes, their high nibbles, and four times 16 bits with four scales and a
// nibble of the f16 factor. The top bit of an index moves its 8 weights down by an eighth rather than up, so
// values count eighths.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 56u;
const uint HEADER_OFFSET = 48u, HEADER_BYTES = 8u;
const uint CODE_LENGTH = 8u, LOW_BITS = 8u, HIGH_BITS = 4u, SIGN_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 9u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (4u * (sub_block) + (i)))
#define HIGH_BIT(sub_block, i) (8u * (32u + 2u * (sub_block)) + 4u * (i))
#define CODES_OF(digits, index) (8u * (digits) + (((index)&0x800u) == 0u ? 0x02020202u : 0u))

const uvec2 CODEBOOK[512] = {
#include "formats/codebooks/iq1.inc"
};

vec2 scale_and_offset(Header header, uint scale_index) {
  uint word = scale_index < 8u ? header.word[0] : header.word[1];
  uint field = (word >> (scale_index / 4u % 2u * 16u + scale_index % 4u * 3u)) & 7u;
  uint nibbles = ((header.word[0] >> 12) & 0x000f000fu) | ((header.word[1] >> 4) & 0x0f000f00u);
  header.word[0] = nibbles | (nibbles >> 12);
  return vec2(odd_multiple(halved(header_f16(header, 0u), 3u), field), 0.0);
}
