// Q6_K: 256 codes of 6 bits, then a signed byte of scale for each 16, then an f16 factor.
const uint BLOCK_SLICES = 8u, BLOCK_BYTES = 210u;
const uint HEADER_OFFSET = 192u, HEADER_BYTES = 18u;
const uint LOW_BITS = 4u, HIGH_BITS = 2u;
const uint CODE_FLIP = 0u, CODE_ZERO = 32u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(slice, i) (8u * ((slice) / 4u * 64u + (slice) % 2u * 32u + (i)) + (slice) / 2u % 2u * 4u)
#define HIGH_BIT(slice, i) (8u * (128u + (slice) / 4u * 32u + (i)) + (slice) % 4u * 2u)

vec2 scale_and_offset(Header header, uint group) {
  uint word = group < 8u ? (group < 4u ? header.word[0] : header.word[1])
                         : (group < 12u ? header.word[2] : header.word[3]);
  return vec2(scaled_f16(header_f16(header, 16u), bitfieldExtract(int(word), int(group % 4u * 8u), 8)), 0.0);
}
