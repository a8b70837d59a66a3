// TQ1_0: 256 digits in base 3, then an f16 scale. A byte is a fraction of 256, and its leading digits are
// codes. The first 32 bytes and the next 16 hold five codes each, and the last four bytes hold four each.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 54u;
const uint HEADER_OFFSET = 52u, HEADER_BYTES = 2u;
const uint LOW_BITS = 8u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 1u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (((sub_block) < 5u ? 0u : 20u) + (i)))
#define HAS_SHARED_BYTES

// The last three sub-blocks are read from byte 20, so that their 32 bytes end where the codes do.
uint codes_of_span(Span span, uint sub_block, uint quad) {
  bool is_last = sub_block == 7u && quad >= 4u;
  uint bytes = sub_block < 5u ? span_word(span, quad, 2u)
               : is_last      ? span_word(span, 7u, 2u)
                              : span_word(span, 3u + quad % 4u, 2u);
  uint digit = sub_block < 5u ? sub_block : is_last ? quad % 4u : 2u * sub_block - 10u + quad / 4u;
  uint power = digit == 4u ? 81u : (0x1b090301u >> (digit % 4u * 8u)) & 0xffu;
  uvec2 tripled = 3u * (((uvec2(bytes, bytes >> 8) & 0x00ff00ffu) * power) & 0x00ff00ffu);
  return ((tripled.x >> 8) & 0x00030003u) | (tripled.y & 0x03000300u);
}

vec2 scale_and_offset(Header header, uint scale_index) { return vec2(header_f16(header, 0u), 0.0); }
