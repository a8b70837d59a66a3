// Dequantizes pieces of the cache to f16, and tells which do not fit.
const uint IS_LARGE = 1u, IS_NOT_FINITE = 2u;
// A quantized element is at most 128 scales and an offset, so this divisor brings any within f16's range.
const float LARGE_ROW_DIVISOR = 256.0;

uint flags_of_scale(DecodedPiece piece, bool has_offset) {
  float bound = 128.0 * abs(piece.scale) + (has_offset ? abs(piece.offset) : 0.0);
  uint bits = floatBitsToUint(bound) & 0x7fffffffu;
  return bits >= 0x7f800000u ? IS_NOT_FINITE : bits > floatBitsToUint(65504.0) ? IS_LARGE : 0u;
}

// Gives four elements in the order 0, 2, 1, 3, which takes the fewest instructions.
uvec2 dequantize_to_halves(DecodedPiece piece, uint quad, vec2 scale, bool has_offset) {
  uvec2 words;
#if defined(MMA_F16) || defined(DOT2)
  // A byte is the low bits of the f16 number 1024 + byte. The zero hides the constant from the compiler,
  // which then masks and merges in one instruction, not two.
  uint exponents = (0x6400u | piece.flip) * 0x10001u + (args.steps >> 31);
  UNROLLED(i, 2u) {
    precise f16vec2 values = unpackFloat2x16(((piece.bytes[quad] >> (8u * i)) & 0x00ff00ffu) ^ exponents) -
                             float16_t(1024u + piece.zero);
    words[i] = packFloat2x16(has_offset ? fma(values, f16vec2(scale.x), f16vec2(scale.y))
                                        : values * float16_t(scale.x));
  }
#endif
  return words;
}
