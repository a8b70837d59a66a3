// From 16-bit floats to f32. A device may flush f16 subnormals as it converts them, so it is never handed
// one.

// A copy must keep the sign of zero too.
vec2 stored_halves(uint word) {
#ifdef PORTABLE
  return widen_pair(word, TYPE_F16);
#else
  return uintBitsToFloat(floatBitsToUint(widen_f16_pair(word)) | (uvec2(word << 16, word) & 0x80000000u));
#endif
}

vec2 stored_pair(uint word, uint type) {
  return type == TYPE_F16 ? stored_halves(word) : widen_pair(word, TYPE_BF16);
}
