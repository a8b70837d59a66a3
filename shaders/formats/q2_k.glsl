// Q2_K: a byte of scale and minimum for each 16 weights, then 256 codes of 2 bits, then two f16 factors.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 84u;
const uint HEADER_OFFSET = 80u, HEADER_BYTES = 4u, SCALE_BITS = 16u;
const uint LOW_BITS = 2u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = true;

#define LOW_BIT(sub_block, i) STACKED_PAIR_BIT(16u, sub_block, i)
#define SCALE_BIT(sub_block) (16u * (sub_block))

vec2 scale_and_offset(Header header, uint scale_index) {
  uint fields = header.own >> (scale_index % 2u * 8u);
  // The sign bit of the second factor, which makes minimums into offsets.
  header.word[0] ^= 0x80000000u;
  return vec2(scaled_f16(header_f16(header, 0u), int(fields & 15u)),
              scaled_f16(header_f16(header, 2u), int((fields >> 4) & 15u)));
}
