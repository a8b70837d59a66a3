// Q6_K: 256 codes of 6 bits, then a signed byte of scale for each 16, then an f16 factor.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 210u;
const uint HEADER_OFFSET = 192u, HEADER_BYTES = 18u;
const uint LOW_BITS = 4u, HIGH_BITS = 2u;
const uint CODE_FLIP = 0u, CODE_ZERO = 32u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) \
  (8u * ((sub_block) / 4u * 64u + (sub_block) % 2u * 32u + (i)) + (sub_block) / 2u % 2u * 4u)
#define HIGH_BIT(sub_block, i) (8u * (128u + (sub_block) / 4u * 32u + (i)) + (sub_block) % 4u * 2u)

vec2 scale_and_offset(Header header, uint scale_index) {
  uint word = scale_index < 8u ? (scale_index < 4u ? header.word[0] : header.word[1])
                               : (scale_index < 12u ? header.word[2] : header.word[3]);
  return vec2(scaled_f16(header_f16(header, 16u), bitfieldExtract(int(word), int(scale_index % 4u * 8u), 8)),
              0.0);
}
