// fp8 E5M2: the high bytes of f16 numbers, with scales beside them.
#include "formats/parts/fp8.glsl"

#define HAS_FLOAT_VALUES
#define F16_FACTOR (1.0 / 256.0)
#define F16_VALUE_EXPONENT 8u

uint f16_bits_of_codes(uint word, uint shift) { return moved(word, shift, 8u) & 0xff00ff00u; }
