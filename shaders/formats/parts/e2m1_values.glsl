// The E2M1 floats of MXFP4 and NVFP4, at twice their value so that they are integers.
#define CODE_VALUES int[16](0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)
#define F16_FACTOR 32768.0

uint f16_bits_of_codes(uint word, uint shift) {
  return (moved(word, shift, 9u) & 0x0e000e00u) | (moved(word, shift + 3u, 15u) & 0x80008000u);
}
