// Rounds the rows of the queries, the keys and the values to 16-bit integers, each row under one power of
// two.

// Exponent fields. A query or a key may have 2^-40 to 2^40, so that no score leaves f32's range.
const uint LEAST_FIELD = 87u, MOST_FIELD = 167u, LEAST_VALUE_FIELD = 27u;

// Rounding it up a little keeps the integers within 127 * 256, so that each is two signed bytes.
uint field_of(uint amax, uint least) { return max((min(amax, INFINITY_BITS.x) + 0x20000u) >> 23, least); }

// Those of a row that is not finite may be anything.
ivec4 integers_of(vec4 elements, uint field) {
  return floatBitsToInt(plus(times(elements, uintBitsToFloat((268u - field) << 23)), ROUNDER)) - ROUNDER_BITS;
}

// The low bytes and the high bytes, where an integer is 256 * high + low and both are signed.
uvec2 digits_of(ivec4 integers) {
  uvec4 x = uvec4(integers + 0x80);
  uint even = (x.x & 0xffffu) | (x.z << 16), odd = (x.y & 0xffffu) | (x.w << 16);
  return uvec2(((even & 0x00ff00ffu) | ((odd << 8) & 0xff00ff00u)) ^ 0x80808080u,
               ((even >> 8) & 0x00ff00ffu) | (odd & 0xff00ff00u));
}

// What a key's scores and weights need: its unit as the bits of a float, and its value's exponent field.
uvec2 key_terms_of(uvec2 amaxes) {
  uint field = field_of(amaxes.x, LEAST_FIELD);
  if (field > MOST_FIELD || amaxes.y >= INFINITY_BITS.x) return uvec2(0u, SPOILT);
  return uvec2((field - 14u) << 23, field_of(amaxes.y, LEAST_VALUE_FIELD));
}

#ifdef KEEPS_SUBNORMALS
#define widen_finite_pair unpackHalf2x16
#else
#define widen_finite_pair widen_f16_pair
#endif

#define SIDE(name) KEY_##name
#include "attention/fixed_point/rounding_side.glsl"
#undef SIDE
#define SIDE(name) VALUE_##name
#include "attention/fixed_point/rounding_side.glsl"
#undef SIDE
