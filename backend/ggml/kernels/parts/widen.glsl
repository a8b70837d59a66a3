// From 16-bit floats to f32. A device may flush f16 subnormals as it converts or multiplies them. The modules
// with KEEPS_SUBNORMALS ask it not to, by DenormPreserve for 16 bits, and the others never hand it one.
#ifdef KEEPS_SUBNORMALS
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4464], 4459, 16);

vec2 stored_halves(uint word) { return unpackHalf2x16(word); }
#else
// A copy must keep the sign of zero too.
vec2 stored_halves(uint word) {
  return uintBitsToFloat(floatBitsToUint(widen_f16_pair(word)) | (uvec2(word << 16, word) & 0x80000000u));
}
#endif

vec2 stored_pair(uint word, uint type) {
  return type == TYPE_F16 ? stored_halves(word) : widen_pair(word, TYPE_BF16);
}
