// What the IQ2 formats share: digits that stand for 8, 25 and 43, and scales of 4 bits.
#define LEVELS_OF(digits) (0x08080808u + 17u * (digits) + (((digits) >> 1) & 0x01010101u))

vec2 scale_and_offset(Header header, uint scale_index) {
  uint field = header.own >> (SCALE_LENGTH == 16u ? scale_index % 2u * 4u : 0u);
  return vec2(odd_multiple(halved(header_f16(header, 0u), 3u), field & 15u), 0.0);
}
