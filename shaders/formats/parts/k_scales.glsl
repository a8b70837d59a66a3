// The header of Q4_K and Q5_K. Twelve bytes hold eight scales and eight minimums of 6 bits. The first four of
// each lie whole in a byte, whose other two bits are the high bits of the last four.
vec2 scale_and_offset(Header header, uint scale_index) {
  uvec2 early = uvec2(header.word[1], header.word[2]);
  uvec2 late = (uvec2(header.word[3], header.word[3] >> 4) & 0x0f0f0f0fu) | ((early >> 2) & 0x30303030u);
  uvec2 fields = ((scale_index < 4u ? early : late) >> (scale_index % 4u * 8u)) & 63u;
  // The sign bit of the second factor, which makes minimums into offsets.
  header.word[0] ^= 0x80000000u;
  return vec2(scaled_f16(header_f16(header, 0u), int(fields.x)),
              scaled_f16(header_f16(header, 2u), int(fields.y)));
}
