// Sums that do not depend on the order of their terms. Each term becomes a 64-bit integer, in a unit that the
// largest of them sets. An integer is held as (low, high), in two's complement.
#ifndef PINNED_FIXED_POINT_GLSL
#define PINNED_FIXED_POINT_GLSL
#include "pinned/functions.glsl"

uvec2 wide_negative(uvec2 x) { return wide_sum(~x, uvec2(1u, 0u)); }
uvec2 wide_of(int x) { return uvec2(x, x >> 31); }
// x * 2^shift, for a shift from 1 to 31.
uvec2 wide_of(int x, int shift) { return uvec2(x << shift, x >> (32 - shift)); }

// To nearest even. The integer is below 2^63 in magnitude.
float float_of(uvec2 integer) {
  uint sign = integer.y & SIGN_BIT.x;
  uvec2 size = sign != 0u ? wide_negative(integer) : integer;
  // The leading bits, and then whether any other is set.
  int shift = size.y != 0u ? findMSB(size.y) + 2 : int(size.x >> 31);
  uint kept = size.x, lost = 0u;
  if (shift != 0) {
    kept = (size.y << (32 - shift)) | ((size.x >> 1) >> (shift - 1));
    lost = size.x << (32 - shift);
  }
  return uintBitsToFloat(
      sign | (floatBitsToUint(pinned_conversion(ivec4(kept | min(lost, 1u))).x) + uint(shift << 23)));
}

// The unit of a sum is 2^-38 of the power of two at or below its amax, which is held as bits.
int unit_exponent(uint amax) { return exponents_of(uvec4(amax)).x - 15; }

// Adds four terms, each rounded towards zero.
uvec2 add_terms(uvec2 sum, vec4 terms, uint amax) {
  uvec4 sizes = significands_of(magnitudes_of(terms)) << 7;
  uvec4 gaps = uvec4(clamp(exponents_of(uvec4(amax)) - exponents_of(magnitudes_of(terms)), 0, 39));
  uvec4 high = (sizes >> 24) >> min(gaps, 8u);
  uvec4 low = (sizes << (8u - min(gaps, 8u))) >> (max(gaps, 8u) - 8u);
  UNROLLED(i, 4u) {
    uvec2 term = uvec2(low[i], high[i]);
    sum = wide_sum(sum, are_negative(terms)[i] ? wide_negative(term) : term);
  }
  return sum;
}

// NaN if a term was not finite.
float total_of(uvec2 sum, uint amax) {
  if (amax >= INFINITY_BITS.x) return uintBitsToFloat(NAN_BITS.x);
  return scaled(vec4(float_of(sum)), ivec4(unit_exponent(amax))).x;
}

uint largest_of(uint amax, vec4 x) {
  uvec4 sizes = magnitudes_of(x);
  return max(max(amax, sizes.x), max(sizes.y, max(sizes.z, sizes.w)));
}

// A norm divides its row by this power of two, so that no square leaves f32's range.
int norm_exponent(uint amax, float epsilon) {
  int field = int(magnitudes_of(vec4(epsilon)).x >> 23);
  return clamp(int(amax >> 23) - 127, field != 0 ? (field - 126) >> 1 : -100, 126);
}

// The squares are below 16.
const uint SQUARES_AMAX = 130u << 23;

// A square that a device might flush gives no term anyway. Exact float operations cut each term in two, in a
// third of the instructions of add_terms.
uvec2 add_squares(uvec2 sum, vec4 x, int exponent) {
  vec4 y = times(x, uintBitsToFloat(uint(127 - exponent) << 23)), squares = times(y, y);
  if (!ROUNDS_TO_NEAREST) return add_terms(sum, absolute(squares), SQUARES_AMAX);
  vec4 terms = times(squares, 65536.0), high = plus(terms, ROUNDER);
  vec4 rest = times(plus(terms, negated(plus(high, -ROUNDER))), 524288.0), low = plus(rest, ROUNDER);
  ivec4 highs = floatBitsToInt(high) - ROUNDER_BITS;
  ivec4 lows =
      floatBitsToInt(low) - ROUNDER_BITS - ivec4(are_negative(plus(rest, negated(plus(low, -ROUNDER)))));
  return wide_sum(wide_sum(sum, wide_of(highs.x + highs.y + highs.z + highs.w, 19)),
                  wide_of(lows.x + lows.y + lows.z + lows.w));
}

// 1 / sqrt(squares / count + epsilon). It is NaN if an element is not finite, or if the root is of zero.
float pinned_norm_factor(uvec2 squares, uint amax, uint count, float epsilon) {
  int exponent = norm_exponent(amax, epsilon);
  vec4 mean = times(vec4(total_of(squares, SQUARES_AMAX)), reciprocal(vec4(count)));
  vec4 radicand = plus(mean, bounded(scaled(vec4(epsilon), ivec4(-2 * exponent)), 4.0));
  if (amax >= INFINITY_BITS.x || magnitudes_of(radicand).x == 0u) return uintBitsToFloat(NAN_BITS.x);
  return pinned_product(inverse_root(radicand), uintBitsToFloat(uvec4(127 - exponent) << 23)).x;
}
#endif
