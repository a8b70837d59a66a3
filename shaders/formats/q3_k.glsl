// Q3_K: 256 codes of 3 bits, then a 6-bit scale for each 16, then an f16 factor.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 110u;
const uint HEADER_OFFSET = 96u, HEADER_BYTES = 14u;
const uint LOW_BITS = 2u, HIGH_BITS = 1u;
const uint CODE_FLIP = 0u, CODE_ZERO = 4u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) STACKED_PAIR_BIT(32u, sub_block, i)
#define HIGH_BIT(sub_block, i) (8u * (i) + (sub_block))

// Four scales at a time are joined from their nibbles and their pairs of high bits.
vec2 scale_and_offset(Header header, uint scale_index) {
  uint nibbles = ((scale_index & 4u) == 0u ? header.word[0] : header.word[1]) >> (scale_index / 8u * 4u);
  uint scales = (nibbles & 0x0f0f0f0fu) | (((header.word[2] >> (scale_index / 4u * 2u)) & 0x03030303u) << 4);
  int scale = int((scales >> (scale_index % 4u * 8u)) & 0xffu) - 32;
  return vec2(scaled_f16(header_f16(header, 12u), scale), 0.0);
}
