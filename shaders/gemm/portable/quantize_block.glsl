// passes/parts/quantize_block.glsl, by the portable definition.
#include "gemm/portable/quantize.glsl"

void quantize_q8_block(Address q8_block, uint sub_block) {
  uint amax = 0u;
  UNROLLED(i, 32u) amax = max(amax, floatBitsToUint(B_sub_block_element(sub_block, i)) & 0x7fffffffu);
  ivec4 sums = ivec4(0);
  UNROLLED(side, 2u) {
    uvec4 words;
    UNROLLED(quad, 4u) {
      vec4 x;
      UNROLLED(i, 4u) x[i] = B_sub_block_element(sub_block, 16u * side + 4u * quad + i);
      words[quad] = quantized_quad(x, amax);
      sums += (ivec4(words[quad]) << ivec4(24, 16, 8, 0)) >> 24;
    }
    Words4(q8_block).at[side] = words;
  }
  Words4(q8_block).at[2] =
      uvec4(quantized_scale(amax), floatBitsToUint(float(sums.x + sums.y + sums.z + sums.w)), 0u, 0u);
}
