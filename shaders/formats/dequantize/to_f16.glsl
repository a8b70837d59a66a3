// Dequantizes weights to f16 for the matrix units, two at a time. The includer defines opaque_zero().

// Codes of a format with offsets are centred before they are scaled. Otherwise a weight would be the
// difference of two larger numbers, each rounded to f16, and its error would be twice as large.
const uint CODE_CENTRE = HAS_OFFSET && CODE_LENGTH == 1u ? 1u << (LOW_BITS + HIGH_BITS - 1u) : CODE_ZERO;

// The amax tracking sees a row's scales rather than its weights, with offsets counted at 1/256. Integer
// values are below 256, so no weight and no intermediate result passes 2^9 times the largest scale.
#ifndef F16_VALUE_EXPONENT
#define F16_VALUE_EXPONENT 9u
#endif
const float A_AMAX_FACTOR = float(1u << F16_VALUE_EXPONENT);
// A scale that is a multiple of f16's least subnormal is exact however small. Any other row is scaled up if
// its largest scale is subnormal in f16, or its amax is below that of dense rows, 2^-8.
const uint A_MIN_AMAX = HAS_FINE_SCALES ? GREATER(113u + F16_VALUE_EXPONENT, 119u) << 23 : 0u;

// Where a shader asks for rounding to nearest, NVIDIA's compiler does a whole division even by a power of
// two.
float scale_size(vec2 scale) {
  return HAS_OFFSET ? max(abs(scale.x), abs(scale.y) * (1.0 / 256.0)) : scale.x;
}

f16vec2 f16_scale(vec2 scale) {
  return f16vec2(scale.x, fma(float(CODE_CENTRE - CODE_ZERO), scale.x, scale.y));
}

#ifdef HAS_CODEBOOK
// Zero, or what turns every value into NaN; see codebook_tile.glsl.
uint layout_poison;
#define POISON (A_PACKED ? layout_poison : 0u)
#else
#define POISON 0u
#endif

// A kernel that scales sums, and not weights, leaves the factor and the unit of small floats for their total,
// if that has room.
#if defined(F16_FACTOR) && defined(SCALES_SUMS)
const bool DEFERS_FACTOR = !HAS_WIDE_SCALES;
#else
const bool DEFERS_FACTOR = false;
#endif

// Bit `shift` has the value one in the f16 number 2^(10 - shift), so a subtraction replaces a conversion. The
// zero hides the constant from the compiler, which then masks and merges in one instruction, not two.
uint exponents_for(uint shift) { return ((25u - shift) * 0x04000400u + opaque_zero()) | POISON; }

f16vec2 centred_values(uint codes_and_exponents, uint shift) {
  precise f16vec2 values = unpackFloat2x16(codes_and_exponents) - float16_t((1024u >> shift) + CODE_CENTRE);
  return values;
}

uint pair_mask(uint bits, uint shift) { return (((1u << bits) - 1u) * 0x00010001u) << shift; }

// `word` has a code at bit `shift` of each half, which is below 8 unless codes are small floats.
f16vec2 f16_values(uint word, uint shift) {
#if defined(F16_FACTOR)
  precise f16vec2 values = unpackFloat2x16(f16_bits_of_codes(word, shift) | POISON);
  if (!DEFERS_FACTOR && F16_FACTOR != 1.0) values *= float16_t(F16_FACTOR);
  return values;
#elif defined(CODE_VALUES)
  return unpackFloat2x16(
      uint(code_values[(word >> shift) & 15u] + 0x10000 * code_values[(word >> (16u + shift)) & 15u]));
#else
  return centred_values((word & pair_mask(LESSER(LOW_BITS + HIGH_BITS, 8u), shift)) | exponents_for(shift),
                        shift);
#endif
}

f16vec2 dequantize_f16(f16vec2 values, f16vec2 scales, f16vec2 offsets) {
  return HAS_OFFSET ? fma(values, scales, offsets) : values * scales;
}
