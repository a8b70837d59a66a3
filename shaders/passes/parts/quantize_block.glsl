// Writes one block of gemm/layouts/quantized_activations.glsl, scaled so that its largest magnitude is 127.
// The includer defines B_sub_block_element(sub_block, i).
void quantize_q8_block(Address q8_block, uint sub_block) {
  // Compared as integers, so that a NaN or an infinity becomes the scale and reaches the result.
  uint largest = 0u;
  UNROLLED(i, 32u) largest = max(largest, floatBitsToUint(B_sub_block_element(sub_block, i)) & 0x7fffffffu);
  float scale = uintBitsToFloat(largest) / 127.0;
  // Below this the reciprocal would overflow, so such a block rounds to zeros.
  float reciprocal = scale > 1e-36 ? 1.0 / scale : 0.0, sum = 0.0;
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      vec4 values;
      UNROLLED(i, 4u)
        values[i] = roundEven(B_sub_block_element(sub_block, 16u * side + 4u * quad + i) * reciprocal);
      words[quad] = round_to_bytes(values);
      sum += values.x + values.y + values.z + values.w;
    }
    Words4(q8_block).at[side] = words;
  }
  Words4(q8_block).at[2] = uvec4(floatBitsToUint(vec2(scale, scale * sum)), 0u, 0u);
}
