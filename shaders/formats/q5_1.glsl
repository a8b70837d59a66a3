// Q5_1: Q4_1 with a word of fifth bits before the codes.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 24u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 4u;
const uint LOW_BITS = 4u, HIGH_BITS = 1u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = true;

#define LOW_BIT(sub_block, i) SPLIT_NIBBLE_BIT(8u, i)
#define HIGH_BIT(sub_block, i) (32u + (i))

vec2 scale_and_offset(Header header, uint scale_index) {
  return vec2(header_f16(header, 0u), header_f16(header, 2u));
}
