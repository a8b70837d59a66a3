// Element types, numbered as Type in host/plan/element_type.h, and the type in which sums are kept.
const uint TYPE_F32 = 0u;
const uint TYPE_F16 = 1u;
const uint TYPE_BF16 = 2u;
const uint TYPE_F64 = 3u;
const uint TYPE_I8 = 4u;
const uint TYPE_I32 = 5u;
#define TYPE_BYTES(type) \
  ((type) == TYPE_F32 || (type) == TYPE_I32 ? 4u : (type) == TYPE_F64 ? 8u : (type) == TYPE_I8 ? 1u : 2u)

// A Value is what the epilogue computes with.
#if defined(SUM_F64)
#define Sum double
#define Sum4 dvec4
#define Value double
#define Value4 dvec4
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
const uint SUM_BYTES = 8u;
Value scalar_argument(uvec2 bits) { return packDouble2x32(bits); }
#else
#define Value float
#define Value4 vec4
const uint SUM_BYTES = 4u;
Value scalar_argument(uvec2 bits) { return uintBitsToFloat(bits.x); }
#if defined(SUM_I32)
#define Sum int
#define Sum4 ivec4
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define SUMS_FROM_BITS(bits) ivec4(bits)
#else
#define Sum float
#define Sum4 vec4
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
#define SUMS_FROM_BITS(bits) uintBitsToFloat(bits)
#endif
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

// To nearest even, saturated; NaN gives zero.
uint round_to_bytes(vec4 values) {
  uint word = 0u;
  UNROLLED(i, 4u) {
    bool is_nan = (floatBitsToUint(values[i]) & 0x7fffffffu) > 0x7f800000u;
    word |= (is_nan ? 0u : uint(int(roundEven(clamp(values[i], -128.0, 127.0))) & 0xff)) << 8u * i;
  }
  return word;
}
