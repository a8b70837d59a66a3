// The scales and zero points of weight groups, which lie in arrays of their own. A reader joins them into one
// header: the scale's two bytes, then the zero point's one.
#define HAS_SEPARATE_HEADERS
#define HAS_WIDE_SCALES (WEIGHT_SCALE_TYPE != TYPE_F16)
const uint HEADER_OFFSET = 0u, HEADER_BYTES = HAS_ZERO_POINTS ? 3u : 2u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = HAS_ZERO_POINTS;

vec2 scale_and_offset(Header header, uint scale_index) {
  float scale = widen_pair(header.word[0], WEIGHT_SCALE_TYPE).x;
  return vec2(scale, HAS_OFFSET ? SCALED(scale, int(CODE_ZERO) - int((header.word[0] >> 16) & 0xffu)) : 0.0);
}
