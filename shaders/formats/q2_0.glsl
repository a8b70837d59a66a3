// Q2_0: an f16 scale and 64 codes of 2 bits.
const uint SUB_BLOCKS_PER_BLOCK = 2u, BLOCK_BYTES = 18u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u;
const uint LOW_BITS = 2u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 1u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (16u + 64u * (sub_block) + 2u * (i))

vec2 scale_and_offset(Header header, uint scale_index) { return vec2(header_f16(header, 0u), 0.0); }
