// Scales and zero points that lie in arrays of their own. A reader joins them into one header: the
// scale's two bytes, then the zero point's one.
#define HAS_SEPARATE_HEADERS
#define HAS_WIDE_SCALES (GROUP_SCALE_TYPE != TYPE_F16)
const uint HEADER_OFFSET = 0u, HEADER_BYTES = GROUP_HAS_ZEROS ? 3u : 2u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = GROUP_HAS_ZEROS;

vec2 scale_and_offset(Header header, uint group) {
  float scale = widen_pair(header.word[0], GROUP_SCALE_TYPE).x;
  return vec2(scale, HAS_OFFSET ? SCALED(scale, int(CODE_ZERO) - int(header.word[0] >> 16 & 0xffu)) : 0.0);
}
