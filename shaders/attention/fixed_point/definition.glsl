// The arithmetic of attention at the levels batch and portable, which docs/numerics.md defines. Queries,
// keys, values and weights are integers, so every sum is exact and its order is free.
#include "pinned/fixed_point.glsl"

const float BITS_PER_NAT = 1.4426950408889634, MOST_BIAS = 2097152.0, MOST_MASK = 1152921504606846976.0;
// Added to an exponent, it takes a row's maxima out of range, and so makes the row NaN.
const int SPOILT = 1 << 24;

// A row's greatest rounded score, and the greatest sum of that and a value's exponent field. Both have
// ROUNDER_BITS added, so they are zero until a key is seen.
#define Maxima ivec2

bool hides(float mask) {
  return floatBitsToUint(mask) - floatBitsToUint(-1.1e38) <= 0xff800000u - floatBitsToUint(-1.1e38);
}

// A row's sums, from integers whose unit follows from its maxima.
struct Divisor {
  float inverse;
  int exponent;
};

// `sink` is minus infinity if there is none.
Divisor divisor_of(Maxima maxima, uvec2 total, float sink) {
  ivec2 tops = maxima - ROUNDER_BITS;
  if (tops.x <= -(1 << 22)) return Divisor(0.0, 0);
  vec4 sum = vec4(float_of(total));
  int top = tops.x;
  if (!hides(sink)) {
    vec4 score = bounded(times(bounded(vec4(sink), MOST_MASK), BITS_PER_NAT), MOST_BIAS);
    vec4 rounded = plus(score, ROUNDER);
    vec4 weight = exp_of_number(times(plus(score, negated(plus(rounded, -ROUNDER))), 0.6931471805599453));
    int own = floatBitsToInt(rounded.x) - ROUNDER_BITS;
    top = max(top, own);
    sum = plus(scaled(sum, ivec4(tops.x - top)), scaled(weight, ivec4(own - top + 22)));
  }
  bool is_spoilt = tops.y >= 1 << 22 || (!hides(sink) && magnitudes_of(vec4(sink)).x >= INFINITY_BITS.x);
  return is_spoilt ? Divisor(0.0, SPOILT) : Divisor(reciprocal(sum).x, tops.y - top - 133);
}

vec4 results_of(uvec2 sums[4], Divisor divisor) {
  vec4 x;
  UNROLLED(i, 4u) x[i] = float_of(sums[i]);
  if (divisor.exponent == SPOILT) return uintBitsToFloat(NAN_BITS);
  return canonical(scaled(times(x, divisor.inverse), ivec4(divisor.exponent)));
}

// Where several workgroups share a row, it has totals in the workspace: its maxima, its total weight, and
// then its sums. They lie below `end`.
const uint TOTALS_BYTES = 16u + 32u * DIVIDE_UP(VALUE_DIM, 4u);

Address totals_address(Address end, uint round_row) {
  return wide_sum(end, uvec2(0u - (round_row + 1u) * TOTALS_BYTES, 0xffffffffu));
}
