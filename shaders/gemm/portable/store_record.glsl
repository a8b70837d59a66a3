// Rounds one slice of activations to 8 bits by the portable definition. Vulkan gives a float division no
// exact result, so the quotients are of integers.
void store_record(Address record, uint slice) {
  const uint NEAREST_127TH = 0x3c010204u;
  uvec4 top = uvec4(0u);
  UNROLLED(i, 32u) top = max(top, floatBitsToUint(B_slice_element(slice, i)) & 0x7fffffffu);
  bool is_finite = top.x < INFINITY_BITS.x;
  uvec4 divisor = max(significands_of(top), 1u);
  int sum = 0;
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      uvec4 bits;
      UNROLLED(i, 4u) bits[i] = floatBitsToUint(B_slice_element(slice, 16u * side + 4u * quad + i));
      uvec4 magnitudes = is_finite ? bits & ~SIGN_BIT : uvec4(0u);
      uvec4 halves = 254u * significands_of(magnitudes) / divisor >>
                     min(exponents_of(top) - exponents_of(magnitudes), 31);
      ivec4 sizes = ivec4(halves + 1u >> 1), values = mix(sizes, -sizes, greaterThanEqual(bits, SIGN_BIT));
      uvec4 bytes = (uvec4(values) & 0xffu) << uvec4(0u, 8u, 16u, 24u);
      words[quad] = bytes.x | bytes.y | bytes.z | bytes.w;
      sum += values.x + values.y + values.z + values.w;
    }
    Words4(record).at[side] = words;
  }
  uint scale = is_finite ? integer_product(top, uvec4(NEAREST_127TH)).x : NAN_BITS.x;
  Words4(record).at[2] = uvec4(scale, floatBitsToUint(float(sum)), 0u, 0u);
}
