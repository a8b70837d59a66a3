// Q1_0: an f16 scale and 128 bits, which stand for -1 and 1.
const uint SUB_BLOCKS_PER_BLOCK = 4u, BLOCK_BYTES = 18u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u;
const uint LOW_BITS = 1u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 1u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (16u + 32u * (sub_block) + (i))
#define CODE_STEP 2u
#define F16_FACTOR 1.0

uint f16_bits_of_codes(uint word, uint shift) {
  return (moved(word, shift, 15u) & 0x80008000u) ^ 0xbc00bc00u;
}

vec2 scale_and_offset(Header header, uint scale_index) { return vec2(header_f16(header, 0u), 0.0); }
