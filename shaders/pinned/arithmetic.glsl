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

// Whether each is zero, or has an exponent from `least` to below `limit`. Comparing only the extremes takes a
// third of the instructions that vectors of booleans do.
bool is_within(vec4 x, int least, int limit) {
  uvec4 sizes = floatBitsToUint(x) & ~SIGN_BIT, below = sizes - 1u;
  bool is_above = min(min(below.x, below.y), min(below.z, below.w)) >= uint((least + 127) << 23) - 1u;
  bool is_below = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)) < uint(limit + 127) << 23;
  return is_above && is_below;
}

// From this exponent up, a float is a multiple of the least normal one, and so is any sum of such floats.
const int MIN_ADDEND_EXPONENT = -103;

bool are_safe_addends(vec4 x) { return is_within(x, MIN_ADDEND_EXPONENT, 125); }

// Code that runs once in a dispatch is fetched from memory, and on an H100 each jump over a piece of integer
// code takes about 0.3 us. So a statement may first be tried in the device's arithmetic alone, while its
// operations only note whether an operand was out of range. It must not change what it reads.
bool tries_device = false, has_failed = false;
bool is_trying() { return tries_device; }
#define IS_TRYING (ROUNDS_TO_NEAREST && is_trying())

#define TRY_ON_DEVICE(statement)   \
  has_failed = !ROUNDS_TO_NEAREST; \
  tries_device = true;             \
  if (ROUNDS_TO_NEAREST) {         \
    statement;                     \
  }                                \
  tries_device = false;

#define DEVICE_FIRST(statement)                     \
  {                                                 \
    TRY_ON_DEVICE(statement)                        \
    [[dont_flatten]] if (has_failed) { statement; } \
  }

void fail_if(bool is_out_of_range) { has_failed = has_failed || is_out_of_range; }

bool may_use_device(bool x_is_in_range, bool y_is_in_range) {
  bool is_in_range = x_is_in_range && y_is_in_range;
  if (tries_device) fail_if(!is_in_range);
  return tries_device || is_in_range;
}

// For any operands.
vec4 pinned_product(vec4 x, vec4 y) {
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && may_use_device(is_within(x, -63, 63), is_within(y, -63, 63))) {
    return device_product(x, y);
  }
  return uintBitsToFloat(integer_product(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 pinned_sum(vec4 x, vec4 y) {
  [[dont_flatten]] if (ROUNDS_TO_NEAREST && may_use_device(are_safe_addends(x), are_safe_addends(y))) {
    return device_sum(x, y);
  }
  return uintBitsToFloat(integer_sum(floatBitsToUint(x), floatBitsToUint(y)));
}

vec4 pinned_conversion(ivec4 integers) {
  if (ROUNDS_TO_NEAREST) return vec4(integers);
  return uintBitsToFloat(integer_conversion(integers));
}
