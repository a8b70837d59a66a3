// The functions of common/conversions.glsl in integer code, so that no driver's rounding or flushing shows.

// Divides by 2^shift, to nearest even. `shift` is from 1 to 31, and `x` is below 2^31.
#define SHIFT_TO_NEAREST(x, shift) (((x) + (1u << ((shift)-1u)) - 1u + (((x) >> (shift)) & 1u)) >> (shift))

float widen_f16(uint bits) {
  uint magnitude = bits & 0x7fffu;
  // A subnormal's leading one moves up to the place of the implicit one.
  uint shift = uint(max(10 - findMSB(magnitude), 0));
  uint wide = (magnitude << (13u + shift)) + ((112u - shift) << 23);
  if (magnitude >= 0x7c00u) wide |= 0x7f800000u;
  return uintBitsToFloat(((bits & 0x8000u) << 16) | (magnitude == 0u ? 0u : wide));
}

vec2 widen_pair(uint word, uint type) {
  if (type == TYPE_F16) return vec2(widen_f16(word), widen_f16(word >> 16));
  return uintBitsToFloat(uvec2(word << 16, word & 0xffff0000u));
}

uint f16_bits(float x) {
  uint bits = floatBitsToUint(x), magnitude = bits & 0x7fffffffu;
  uint significand = (magnitude & 0x7fffffu) | 0x800000u, shift = clamp(126u - (magnitude >> 23), 14u, 31u);
  uint rounded = magnitude < 0x38800000u ? SHIFT_TO_NEAREST(significand, shift)
                                         : min(SHIFT_TO_NEAREST(magnitude - 0x38000000u, 13u), 0x7c00u);
  return magnitude > 0x7f800000u ? 0x7e00u : ((bits >> 16) & 0x8000u) | rounded;
}

uint narrow_bits(float x, uint type) {
  uint bits = type == TYPE_F16 ? f16_bits(x) : bf16_bits(x);
  return bits == 0x8000u ? 0u : bits;
}

uint narrow_pair(vec2 x, uint type) { return narrow_bits(x.x, type) | (narrow_bits(x.y, type) << 16); }

uint round_to_bytes(vec4 values) {
  uint word = 0u;
  UNROLLED(i, 4u) {
    uint bits = floatBitsToUint(values[i]), magnitude = bits & 0x7fffffffu;
    uint significand = (magnitude & 0x7fffffu) | 0x800000u,
         shift = uint(clamp(150 - int(magnitude >> 23), 16, 31));
    uint size = min(SHIFT_TO_NEAREST(significand, shift), 127u + (bits >> 31));
    word |= (magnitude > 0x7f800000u ? 0u : (bits == magnitude ? size : 0u - size) & 0xffu) << (8u * i);
  }
  return word;
}
