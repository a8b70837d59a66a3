// Dequantizes weights to f16 for the matrix units, two at a time. The includer defines opaque_zero().

// Codes of a format with offsets are centred before they are scaled. Otherwise a weight would be the
// difference of two larger numbers, each rounded to f16, and its error would be twice as large.
const uint CODE_CENTRE = HAS_OFFSET ? 1u << (LOW_BITS + HIGH_BITS - 1u) : CODE_ZERO;

// The amax tracking sees a row's scales rather than its weights, with offsets counted at 1/256. Values are
// below 256, so no weight and no intermediate result passes this many times the largest scale.
const float A_AMAX_FACTOR = 512.0;
// A scale that comes from f16 factors is a multiple of f16's least subnormal, and so is exact however small.
// Any other row is scaled up if its largest scale is subnormal in f16.
const uint A_MIN_AMAX = HAS_WIDE_SCALES ? 122u << 23 : 0u;

float scale_size(vec2 scale) { return HAS_OFFSET ? max(abs(scale.x), abs(scale.y) / 256.0) : scale.x; }

f16vec2 f16_scale(vec2 scale) {
  return f16vec2(scale.x, fma(float(CODE_CENTRE - CODE_ZERO), scale.x, scale.y));
}

// `codes` has a code at bit `shift`, 0 or 4, of each half, and no other bit set.
f16vec2 f16_values(uint codes, uint shift) {
#ifdef CODE_VALUES
  return f16vec2(code_values[(codes >> shift) & 15u], code_values[codes >> (16u + shift)]);
#else
  // Those bits have the value one in the f16 numbers 1024 and 64, so a subtraction replaces a conversion. The
  // zero hides the constant from the compiler, which then masks and merges in one instruction, not two.
  uint exponent = (shift == 0u ? 0x64006400u : 0x54005400u) + opaque_zero();
  precise f16vec2 values =
      unpackFloat2x16(codes | exponent) - float16_t((shift == 0u ? 1024u : 64u) + CODE_CENTRE);
  return values;
#endif
}

f16vec2 dequantize_f16(f16vec2 values, f16vec2 scales, f16vec2 offsets) {
  return HAS_OFFSET ? fma(values, scales, offsets) : values * scales;
}
