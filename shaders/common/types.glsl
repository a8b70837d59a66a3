// Element types, numbered as Type in host/plan/element_type.h, and the type in which sums are kept.
const uint TYPE_F32 = 0u;
const uint TYPE_F16 = 1u;
const uint TYPE_BF16 = 2u;
const uint TYPE_F64 = 3u;
#define TYPE_BYTES(type) ((type) == TYPE_F32 ? 4u : (type) == TYPE_F64 ? 8u : 2u)

#ifdef SUM_F64
#define Sum double
#define Sum4 dvec4
const uint SUM_BYTES = 8u;
Sum scalar_argument(uvec2 bits) { return packDouble2x32(bits); }
#else
#define Sum float
#define Sum4 vec4
const uint SUM_BYTES = 4u;
Sum scalar_argument(uvec2 bits) { return uintBitsToFloat(bits.x); }
#endif

layout(buffer_reference, buffer_reference_align = SUM_BYTES) buffer Sums { Sum at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Sums4 { Sum4 at[]; };

vec2 widen_pair(uint word, uint type) {
  if (type == TYPE_F16) return unpackHalf2x16(word);
  return uintBitsToFloat(uvec2(word << 16, word & 0xffff0000u));
}

// Both round to nearest even in integer code: packHalf2x16 truncates on some drivers.
uint f16_bits(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  uint normal = min((magnitude - 0x37fff001u + (magnitude >> 13 & 1u)) >> 13, 0x7c00u);
  // Floats next to 0.5 are spaced as f16's subnormals are, so this sum does their rounding.
  uint subnormal = floatBitsToUint(abs(x) + 0.5) - 0x3f000000u;
  uint rounded = magnitude < 0x38800000u ? subnormal : normal;
  return (bits >> 16 & 0x8000u) | (magnitude > 0x7f800000u ? 0x7e00u : rounded);
}

uint bf16_bits(float x) {
  uint bits = floatBitsToUint(x);
  return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

uint narrow_bits(float x, uint type) { return type == TYPE_F16 ? f16_bits(x) : bf16_bits(x); }
uint narrow_pair(vec2 x, uint type) { return narrow_bits(x.x, type) | narrow_bits(x.y, type) << 16; }
