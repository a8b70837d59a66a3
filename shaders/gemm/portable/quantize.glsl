// Quantizes one block of activations to int8 by the portable definition. Vulkan does not fix the result of a
// float division, so this divides integers.
void quantize_q8_block(Address q8_block, uint sub_block) {
  const uint NEAREST_127TH = 0x3c010204u;
  uvec4 amax = uvec4(0u);
  UNROLLED(i, 32u) amax = max(amax, floatBitsToUint(B_sub_block_element(sub_block, i)) & 0x7fffffffu);
  bool is_finite = amax.x < INFINITY_BITS.x;
  uvec4 divisor = max(significands_of(amax), 1u);
  int sum = 0;
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      uvec4 bits;
      UNROLLED(i, 4u) bits[i] = floatBitsToUint(B_sub_block_element(sub_block, 16u * side + 4u * quad + i));
      uvec4 magnitudes = is_finite ? bits & ~SIGN_BIT : uvec4(0u);
      uvec4 halves = (254u * significands_of(magnitudes) / divisor) >>
                     min(exponents_of(amax) - exponents_of(magnitudes), 31);
      ivec4 sizes = ivec4((halves + 1u) >> 1), values = mix(sizes, -sizes, greaterThanEqual(bits, SIGN_BIT));
      uvec4 bytes = (uvec4(values) & 0xffu) << uvec4(0u, 8u, 16u, 24u);
      words[quad] = bytes.x | bytes.y | bytes.z | bytes.w;
      sum += values.x + values.y + values.z + values.w;
    }
    Words4(q8_block).at[side] = words;
  }
  uint scale = is_finite ? integer_product(amax, uvec4(NEAREST_127TH)).x : NAN_BITS.x;
  Words4(q8_block).at[2] = uvec4(scale, floatBitsToUint(float(sum)), 0u, 0u);
}
