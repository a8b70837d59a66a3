// Quantizes activations to int8 by the portable definition. Vulkan does not fix the result of a float
// division, so this divides integers. An amax is that of the block, as bits.

// Four signed bytes.
uint quantized_quad(vec4 x, uint amax) {
  uvec4 bits = floatBitsToUint(x), magnitudes = amax < INFINITY_BITS.x ? bits & ~SIGN_BIT : uvec4(0u);
  uint divisor = max(significands_of(uvec4(amax)).x, 1u);
  // The quotient by the reciprocal is at most one too small.
  uvec4 dividends = 254u * significands_of(magnitudes), halves, low;
  umulExtended(dividends, uvec4(0xffffffffu / divisor), halves, low);
  halves += uvec4(greaterThanEqual(dividends - halves * divisor, uvec4(divisor)));
  halves >>= min(exponents_of(uvec4(amax)) - exponents_of(magnitudes), 31);
  uvec4 sizes = (halves + 1u) >> 1;
  uvec4 bytes = (mix(sizes, 0u - sizes, greaterThanEqual(bits, SIGN_BIT)) & 0xffu) << uvec4(0u, 8u, 16u, 24u);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}

// As bits.
uint quantized_scale(uint amax) {
  const uint NEAREST_127TH = 0x3c010204u;
  return amax < INFINITY_BITS.x
             ? floatBitsToUint(
                   pinned_product(uintBitsToFloat(uvec4(amax)), uintBitsToFloat(uvec4(NEAREST_127TH))).x)
             : NAN_BITS.x;
}
