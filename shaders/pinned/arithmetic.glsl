// The pinned operations of the portable kernels, whose bits are the same on every device. Vulkan fixes the
// result of a float operation only if the device can be told to round to nearest even, the operation is
// `precise`, and its operands and result are zero or normal. Any other is done in integer code. Both give
// IEEE's answer, so the choice never shows.
#include "pinned/integer_float.glsl"

// RoundingModeRTE, for 32 bits.
spirv_execution_mode(capabilities = [4467], 4462, 32);

// For operands that are known to be in range.
vec4 device_product(vec4 x, vec4 y) {
  precise vec4 product = x * y;
  return product;
}

vec4 device_sum(vec4 x, vec4 y) {
  precise vec4 sum = x + y;
  return sum;
}

// Whether each is zero, or has an exponent from `least` to below `limit`.
bool is_within(vec4 x, int least, int limit) {
  uvec4 magnitudes = floatBitsToUint(x) & ~SIGN_BIT;
  return all(greaterThanEqual(magnitudes - 1u, uvec4(((least + 127) << 23) - 1))) &&
         all(lessThan(magnitudes, uvec4((limit + 127) << 23)));
}

// From this exponent up, a float is a multiple of the least normal one, and so is any sum of such floats.
const int MIN_ADDEND_EXPONENT = -103;

bool are_safe_addends(vec4 x) { return is_within(x, MIN_ADDEND_EXPONENT, 125); }

// For any operands.
vec4 pinned_product(vec4 x, vec4 y) {
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && is_within(x, -63, 63) &&
                       is_within(y, -63, 63)) return device_product(x, y);
  return uintBitsToFloat(integer_product(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 pinned_sum(vec4 x, vec4 y) {
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && are_safe_addends(x) && are_safe_addends(y)) return device_sum(x,
                                                                                                          y);
  return uintBitsToFloat(integer_sum(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 pinned_conversion(ivec4 integers) {
  if (ROUNDS_TO_NEAREST) return vec4(integers);
  return uintBitsToFloat(integer_conversion(integers));
}
