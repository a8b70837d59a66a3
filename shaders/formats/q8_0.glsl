// Q8_0: an f16 scale and 32 signed bytes.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 34u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u;
const uint LOW_BITS = 8u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0x80u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (2u + (i)))

vec2 scale_and_offset(Header header, uint scale_index) { return vec2(header_f16(header, 0u), 0.0); }
