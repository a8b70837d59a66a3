// Q5_0: Q4_0 with a word of fifth bits before the codes.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 22u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u;
const uint LOW_BITS = 4u, HIGH_BITS = 1u;
const uint CODE_FLIP = 0u, CODE_ZERO = 16u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) SPLIT_NIBBLE_BIT(6u, i)
#define HIGH_BIT(sub_block, i) (16u + (i))

vec2 scale_and_offset(Header header, uint scale_index) { return vec2(header_f16(header, 0u), 0.0); }
