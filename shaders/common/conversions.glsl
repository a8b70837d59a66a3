// Conversions between f32 and the narrower types. pinned/conversions.glsl has the same functions.
vec2 widen_pair(uint word, uint type) {
  if (type == TYPE_F16) return widen_f16_pair(word);
  return uintBitsToFloat(uvec2(word << 16, word & 0xffff0000u));
}

// To nearest even in integer code: packHalf2x16 truncates on some drivers.
uint f16_bits(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  uint normal = min((magnitude - 0x37fff001u + ((magnitude >> 13) & 1u)) >> 13, 0x7c00u);
  // Floats next to 0.5 are spaced as f16's subnormals are, so this sum does their rounding.
  uint subnormal = floatBitsToUint(abs(x) + 0.5) - 0x3f000000u;
  uint rounded = magnitude < 0x38800000u ? subnormal : normal;
  return ((bits >> 16) & 0x8000u) | (magnitude > 0x7f800000u ? 0x7e00u : rounded);
}

uint narrow_bits(float x, uint type) { return type == TYPE_F16 ? f16_bits(x) : bf16_bits(x); }
uint narrow_pair(vec2 x, uint type) { return narrow_bits(x.x, type) | (narrow_bits(x.y, type) << 16); }

// To nearest even, saturated; NaN gives zero.
uint round_to_bytes(vec4 values) {
  uint word = 0u;
  UNROLLED(i, 4u) {
    bool is_nan = (floatBitsToUint(values[i]) & 0x7fffffffu) > 0x7f800000u;
    word |= (is_nan ? 0u : uint(int(roundEven(clamp(values[i], -128.0, 127.0))) & 0xff)) << (8u * i);
  }
  return word;
}
