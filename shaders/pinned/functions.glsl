// The portable functions of docs/numerics.md. Each first bounds its argument in integer code, so that all of
// its operations have operands and results that are zero or normal.
#ifndef PINNED_FUNCTIONS_GLSL
#define PINNED_FUNCTIONS_GLSL

// For operands and results that are zero or normal. Unlike pinned_product and pinned_sum, they check nothing.
vec4 times(vec4 x, vec4 y) {
  if (ROUNDS_TO_NEAREST) return device_product(x, y);
  return uintBitsToFloat(integer_product(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 plus(vec4 x, vec4 y) {
  if (ROUNDS_TO_NEAREST) return device_sum(x, y);
  return uintBitsToFloat(integer_sum(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 times(vec4 x, float y) { return times(x, vec4(y)); }
vec4 plus(vec4 x, float y) { return plus(x, vec4(y)); }

// A driver may assume that a float is neither infinite nor NaN, so these look at bits alone.
uvec4 magnitudes_of(vec4 x) { return floatBitsToUint(x) & ~SIGN_BIT; }
vec4 absolute(vec4 x) { return uintBitsToFloat(magnitudes_of(x)); }
vec4 negated(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) ^ SIGN_BIT); }
bvec4 are_nan(vec4 x) { return greaterThan(magnitudes_of(x), INFINITY_BITS); }
bvec4 are_negative(vec4 x) { return greaterThan(floatBitsToUint(x), SIGN_BIT); }
bvec4 are_below(vec4 x, float size) { return lessThan(magnitudes_of(x), uvec4(floatBitsToUint(size))); }

vec4 where(bvec4 condition, vec4 chosen, vec4 otherwise) {
  return uintBitsToFloat(mix(floatBitsToUint(otherwise), floatBitsToUint(chosen), condition));
}

vec4 with_sign_of(vec4 x, vec4 size) {
  return uintBitsToFloat((floatBitsToUint(x) & SIGN_BIT) | floatBitsToUint(size));
}

// Integers in the order of the floats, with one zero.
ivec4 order_of(vec4 x) { return mix(ivec4(magnitudes_of(x)), -ivec4(magnitudes_of(x)), are_negative(x)); }
bvec4 are_less(vec4 x, vec4 y) { return lessThan(order_of(x), order_of(y)); }

// A NaN in x stays.
vec4 at_most(vec4 x, float limit) {
  return where(are_nan(x), x, where(are_less(vec4(limit), x), vec4(limit), x));
}

vec4 at_least(vec4 x, float limit) {
  return where(are_nan(x), x, where(are_less(x, vec4(limit)), vec4(limit), x));
}

vec4 canonical(vec4 x) { return vec4(canonical(x.x), canonical(x.y), canonical(x.z), canonical(x.w)); }

const float TWO_TO_MINUS_40 = 9.094947017729282e-13;
// Adding this rounds a number below 2^22 to an integer, which is then in the low bits of the sum.
const float ROUNDER = 12582912.0;
const int ROUNDER_BITS = 0x4b400000;

// A magnitude below 2^-40 becomes zero, and one above the limit, or NaN, becomes the limit.
vec4 bounded(vec4 x, float limit) {
  vec4 size = uintBitsToFloat(min(magnitudes_of(x), floatBitsToUint(limit)));
  return where(are_below(x, TWO_TO_MINUS_40), vec4(0.0), with_sign_of(x, size));
}

// x * 2^exponent for a finite x, where a subnormal x or result counts as zero.
vec4 scaled(vec4 x, ivec4 exponent) {
  ivec4 field = ivec4(magnitudes_of(x) >> 23), moved = field + exponent;
  uvec4 size = mix(magnitudes_of(x) + uvec4(exponent << 23), INFINITY_BITS, greaterThan(moved, ivec4(254)));
  return with_sign_of(x, uintBitsToFloat(mix(size, uvec4(0u), lessThan(min(field, moved), ivec4(1)))));
}

// For x from 2^-100 to 2^100.
vec4 reciprocal(vec4 x) {
  vec4 r = uintBitsToFloat(0x7ef30000u - floatBitsToUint(x));
  for (uint i = 0u; i < 3u; ++i) r = plus(r, times(r, plus(negated(times(x, r)), 1.0)));
  return r;
}

// For x from 2^-100 to 2^100.
vec4 inverse_root(vec4 x) {
  vec4 r = uintBitsToFloat(0x5f370000u - (floatBitsToUint(x) >> 1)), minus_half = times(x, -0.5);
  for (uint i = 0u; i < 3u; ++i) r = plus(r, times(r, plus(times(times(minus_half, r), r), 0.5)));
  return r;
}

// A NaN gives any number.
vec4 exp_of_number(vec4 x) {
  const float SERIES[8] =
      float[](1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 1.0 / 2.0, 1.0, 1.0);
  vec4 y = bounded(x, 100.0), rounded = plus(times(y, 1.4426950408889634), ROUNDER);
  vec4 n = plus(rounded, -ROUNDER);
  // The first part of ln 2 has 9 bits, so its product is exact.
  vec4 rest = plus(plus(y, times(n, -0.693359375)), times(n, 0.00021219444005469057));
  vec4 power = vec4(SERIES[0]);
  for (uint i = 1u; i < 8u; ++i) power = plus(times(power, rest), SERIES[i]);
  return scaled(power, floatBitsToInt(rounded) - ROUNDER_BITS);
}

vec4 pinned_exp(vec4 x) { return where(are_nan(x), x, exp_of_number(x)); }

// exp(-|x|), which is zero or at least 2^-100.
vec4 tail_of(vec4 x) { return where(are_below(x, 69.0), exp_of_number(negated(absolute(x))), vec4(0.0)); }

vec4 pinned_sigmoid(vec4 x) {
  vec4 tail = tail_of(x), whole = reciprocal(plus(tail, 1.0));
  return where(are_nan(x), x, where(are_negative(x), times(tail, whole), whole));
}

vec4 pinned_tanh(vec4 x) {
  const float SERIES[5] = float[](62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0);
  vec4 y = absolute(bounded(x, 16.0)), square = times(y, y), series = vec4(SERIES[0]);
  for (uint i = 1u; i < 5u; ++i) series = plus(times(series, square), SERIES[i]);
  vec4 tail = tail_of(plus(y, y));
  vec4 far = times(plus(negated(tail), 1.0), reciprocal(plus(tail, 1.0)));
  vec4 size = where(are_below(x, 0.25), times(y, series), far);
  return where(are_nan(x), x, where(are_below(x, TWO_TO_MINUS_40), x, with_sign_of(x, size)));
}

vec4 pinned_silu(vec4 x) { return pinned_product(x, pinned_sigmoid(x)); }

vec4 pinned_gelu_tanh(vec4 x) {
  vec4 y = bounded(x, 16.0), cubic = plus(times(times(y, y), 0.044715), 1.0);
  return pinned_product(x, pinned_sigmoid(times(times(y, 1.5957691216057308), cubic)));
}

// The fit is that of common/erfc.glsl, as it was when the definition was made.
vec4 pinned_gelu(vec4 x) {
  const float FIT[9] = float[](-30.25775, 72.88661, -62.39846, 17.817509, -0.85936886, 3.2445533, 1.9446315,
                               1.1295149, 0.56417245);
  vec4 z = times(absolute(bounded(x, 16.0)), 0.7071067811865476), t = reciprocal(plus(z, 2.0));
  vec4 fit = vec4(FIT[0]);
  for (uint i = 1u; i < 9u; ++i) fit = plus(times(fit, t), FIT[i]);
  vec4 tail = times(times(times(fit, t), 0.5), tail_of(times(z, z)));
  return pinned_product(x, where(are_negative(x), tail, plus(negated(tail), 1.0)));
}

// gpt-oss's gate.
vec4 pinned_clamped_swiglu(vec4 gate, vec4 up, float slope, float limit) {
  gate = at_most(gate, limit);
  up = at_least(at_most(up, limit), negated(vec4(limit)).x);
  return pinned_product(pinned_product(gate, pinned_sigmoid(pinned_product(gate, vec4(slope)))),
                        pinned_sum(up, vec4(1.0)));
}

// What ALiBi multiplies a head's mask by.
float pinned_slope(float max_bias, uint head, uint heads) {
  int whole = findMSB(heads);
  uint halves = head < 1u << whole ? 2u * head + 2u : 2u * (head - (1u << whole)) + 1u;
  vec4 share = scaled(vec4(halves), ivec4(-whole - 1));
  return exp_of_number(times(times(bounded(vec4(max_bias), 1e9), share), -0.6931471805599453)).x;
}
#endif
