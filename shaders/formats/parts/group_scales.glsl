// The scales and zero points of weight groups, which lie in arrays of their own. A reader joins them into one
// header: the scale's bytes, then the zero point's one. Scales of f32 have no zero points.
#define HAS_SEPARATE_HEADERS
#define HAS_WIDE_SCALES (WEIGHT_SCALE_TYPE != TYPE_F16)
const uint GROUP_SCALE_BYTES = WEIGHT_SCALE_TYPE == TYPE_F32 ? 4u : 2u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = HAS_ZERO_POINTS ? 3u : GROUP_SCALE_BYTES;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = HAS_ZERO_POINTS;

// The row of the arrays that serves a row of weights.
uint group_row(uint row) { return WEIGHT_GROUP_ROWS == 0u ? 0u : row / GREATER(WEIGHT_GROUP_ROWS, 1u); }

vec2 scale_and_offset(Header header, uint scale_index) {
  float scale = WEIGHT_SCALE_TYPE == TYPE_F32 ? uintBitsToFloat(header.word[0])
                                              : widen_pair(header.word[0], WEIGHT_SCALE_TYPE).x;
  return vec2(scale, HAS_OFFSET ? SCALED(scale, int(CODE_ZERO) - int((header.word[0] >> 16) & 0xffu)) : 0.0);
}
