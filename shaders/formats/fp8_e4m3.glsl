// fp8 E4M3: floats of one byte, with scales beside them. There is no infinity, and 0x7f and 0xff are NaN.
#include "formats/parts/fp8.glsl"

#define HAS_FLOAT_VALUES
#define F16_FACTOR 1.0
#define F16_VALUE_EXPONENT 1u

uint f16_bits_of_codes(uint word, uint shift) {
  uint magnitudes = moved(word, shift, 7u) & 0x3f803f80u;
  // Only the magnitude of all ones carries into the top bit of the exponent, which makes it a NaN.
  return magnitudes | ((magnitudes + 0x00800080u) & 0x40004000u) |
         (moved(word, shift + 7u, 15u) & 0x80008000u);
}
