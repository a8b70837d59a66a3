// IEEE 754 binary32 division in integer code, a bit at a time.
vec4 pinned_quotient(vec4 dividends, vec4 divisors) {
  uvec4 x = floatBitsToUint(dividends), y = floatBitsToUint(divisors);
  uvec4 above = x & ~SIGN_BIT, below = y & ~SIGN_BIT;
  uvec4 remainder = significands_of(above), divisor = significands_of(below);
  ivec4 left_shift = 23 - findMSB(remainder | 1u), right_shift = 23 - findMSB(divisor | 1u);
  remainder <<= left_shift;
  divisor <<= right_shift;
  uvec4 quotient = uvec4(0u);
  for (uint bit = 0u; bit < 26u; ++bit) {
    quotient = 2u * quotient + uvec4(greaterThanEqual(remainder, divisor));
    remainder = 2u * min(remainder, remainder - divisor);
  }
  uvec4 sizes = nearest_magnitudes((quotient << 4) | min(remainder, 1u),
                                   exponents_of(above) - left_shift - exponents_of(below) + right_shift - 29);
  UNROLLED(i, 4u) {
    uint infinity = INFINITY_BITS.x;
    if (above[i] == infinity || below[i] == 0u) sizes[i] = infinity;
    if (below[i] == infinity) sizes[i] = 0u;
    sizes[i] |= (x[i] ^ y[i]) & SIGN_BIT.x;
    if (max(above[i], below[i]) > infinity ||
        (above[i] == below[i] && (above[i] == 0u || above[i] == infinity)))
      sizes[i] = NAN_BITS.x;
  }
  return uintBitsToFloat(sizes);
}
