// Turns two codes of prepacked weights into their centred values, as f16. All kernels that read prepacked
// weights decode them here. The includer has included to_f16.glsl.
#include "gemm/layouts/prepacked_weights.glsl"

f16vec2 code_tile_values(CodeTile code_tile, uint pair) {
  uvec2 low = low_place(pair), high = high_place(pair);
  // An odd 4-bit code is dequantized where it lies, which saves a shift.
  uint shift = low.y % 8u;
  uint codes =
      (code_tile.word[low.x] >> (low.y - shift)) & ((((1u << LOW_BITS) - 1u) * 0x00010001u) << shift);
  if (HIGH_BITS != 0u) {
    uint target = LOW_BITS + shift, word = code_tile.word[high.x];
    codes |= (high.y > target ? word >> (high.y - target) : word << (target - high.y)) &
             ((((1u << HIGH_BITS) - 1u) * 0x00010001u) << target);
  }
  return f16_values(codes, shift);
}
