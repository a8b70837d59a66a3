// Reads the types of a KV cache. The library's decoders read the quantized ones.
#include "runs.glsl"

// ggml gives a block of zeros the scale -0, whose sign the decoders' own conversion would drop.
#define widen_f16_pair stored_halves
#include "formats/dequantize/cache_formats.glsl"
#undef widen_f16_pair

// The whole workgroup must call this before it loads from rows of the type.
void prepare_to_load(uint type) {
  if (type != TYPE_IQ4_NL) return;
  iq4_nl_prepare();
  barrier();
}

// Four elements of a row of any type.
vec4 load_quad(Address row, uint quad, uint type) {
  if (!IS_QUANTIZED(type)) return load_run(run_address(row, quad, type, 4u), type, 4u);
  Piece piece;
  DecodedPiece decoded;
  IN_FORMAT(type, piece, read_piece, (row, 0u, 4u * quad, 4u));
  IN_FORMAT(type, decoded, decode_piece, (piece, 4u));
  return dequantize_quad(decoded, 0u, FORMAT_HAS_OFFSET(type));
}
