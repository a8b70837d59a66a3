// Element types, numbered as Type in host/core/element_type.h, and the accumulator type, Accum.
const uint TYPE_F32 = 0u;
const uint TYPE_F16 = 1u;
const uint TYPE_BF16 = 2u;
const uint TYPE_F64 = 3u;
const uint TYPE_I8 = 4u;
const uint TYPE_I32 = 5u;
#define TYPE_BYTES(type) \
  ((type) == TYPE_F32 || (type) == TYPE_I32 ? 4u : (type) == TYPE_F64 ? 8u : (type) == TYPE_I8 ? 1u : 2u)

// A Value is what the epilogue computes with.
#if defined(ACCUMULATE_F64)
#define Accum double
#define Accum4 dvec4
#define Value double
#define Value4 dvec4
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
const uint ACCUM_BYTES = 8u;
Value scalar_argument(uvec2 bits) { return packDouble2x32(bits); }
#else
#define Value float
#define Value4 vec4
const uint ACCUM_BYTES = 4u;
Value scalar_argument(uvec2 bits) { return uintBitsToFloat(bits.x); }
#if defined(ACCUMULATE_I32)
#define Accum int
#define Accum4 ivec4
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define ACCUM_FROM_BITS(bits) ivec4(bits)
#else
#define Accum float
#define Accum4 vec4
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
#define ACCUM_FROM_BITS(bits) uintBitsToFloat(bits)
#endif
#endif

layout(buffer_reference, buffer_reference_align = ACCUM_BYTES) buffer Accums { Accum at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Accums4 { Accum4 at[]; };

// Exact on any device, but that -0 gives 0. A subnormal, which unpackHalf2x16 may flush, is taken as the
// difference of two normal numbers.
vec2 widen_f16_pair(uint word) {
  uint subnormal_signs = ~((word & 0x7c007c00u) + 0x7c007c00u) & 0x80008000u, ones = subnormal_signs >> 5;
  precise vec2 pair = unpackHalf2x16(word | ones) - unpackHalf2x16((word & subnormal_signs) | ones);
  return pair;
}

// To nearest even.
uint bf16_bits(float x) {
  uint bits = floatBitsToUint(x);
  return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc0u : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
}

// Replaces any zero by +0, and any NaN by one quiet NaN.
Value canonical(Value x) {
#ifdef ACCUMULATE_F64
  uvec2 bits = unpackDouble2x32(x);
  uint magnitude = (bits.y & 0x7fffffffu) | min(bits.x, 1u);
  return packDouble2x32(magnitude == 0u           ? uvec2(0u)
                        : magnitude > 0x7ff00000u ? uvec2(0u, 0x7ff80000u)
                                                  : bits);
#else
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  return uintBitsToFloat(magnitude == 0u ? 0u : magnitude > 0x7f800000u ? 0x7fc00000u : bits);
#endif
}
