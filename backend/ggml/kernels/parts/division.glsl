// x / y, rounded to nearest as a CPU rounds it, where Vulkan allows an error of 2.5 ulp. The device's
// quotient is only a first guess, which exact remainders correct. Unless x, y and the result are normal, it
// stands.
float exact_quotient(float x, float y) {
  uvec2 bits = floatBitsToUint(vec2(x, y)), exponents = (bits >> 23) & 0xffu;
  uvec2 significands = (bits & 0x7fffffu) | 0x800000u;
  uint shift = significands.x < significands.y ? 1u : 0u;
  uint exponent = exponents.x - exponents.y + 127u - shift;
  if (any(greaterThanEqual(uvec3(exponents, exponent) - 1u, uvec3(254u)))) return x / y;

  uint dividend = significands.x << shift;
  int divisor = int(significands.y);
  int quotient = int(float(dividend) / float(divisor) * 8388608.0);
  // Both terms wrap round, and their difference is small.
  int remainder = int((dividend << 23) - uint(quotient) * uint(divisor));
  int correction = int(round(float(remainder) / float(divisor)));
  remainder -= correction * divisor;
  // No quotient of two floats lies just between two others.
  quotient += correction + int(2 * remainder > divisor) - int(2 * remainder < -divisor);
  return uintBitsToFloat(((bits.x ^ bits.y) & 0x80000000u) | (((exponent - 1u) << 23) + uint(quotient)));
}
