// Turns the codes of prepacked weights into their centred values, as f16. All kernels that read prepacked
// weights decode them here: prepare_code_tiles() in place of prepare_format(), and for each fragment
// begin_fragment() and then code_tile_values() for each pair of its elements. The
// includer has included to_f16.glsl.
#include "gemm/layouts/prepacked_weights.glsl"

#ifdef HAS_CODEBOOK
#include "formats/dequantize/codebook_tile.glsl"
#else
void prepare_code_tiles() { prepare_format(); }
void begin_fragment(CodeTile code_tile, uint fragment) {}

f16vec2 code_tile_values(CodeTile code_tile, uint pair) {
  uvec2 low = low_place(pair), high = high_place(pair);
#if defined(F16_FACTOR) || defined(CODE_VALUES)
  return f16_values(code_tile.word[low.x], low.y);
#else
  // A code is dequantized where it lies in its byte, which saves a shift.
  uint shift = low.y % 8u, target = LOW_BITS + shift;
  uint codes = (code_tile.word[low.x] >> (low.y - shift)) & pair_mask(LOW_BITS, shift);
  if (HIGH_BITS != 0u) codes |= moved(code_tile.word[high.x], high.y, target) & pair_mask(HIGH_BITS, target);
  return centred_values(codes | exponents_for(shift), shift);
#endif
}
#endif
