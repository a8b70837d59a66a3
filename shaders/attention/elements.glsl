// Loads of f32, f16 and bf16 elements. A device may flush f16 subnormals as it converts them. The modules
// with KEEPS_SUBNORMALS ask it not to, and the others never hand it one.
#if defined(KEEPS_SUBNORMALS) && !defined(MMA_F16)
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4464], 4459, 16);  // DenormPreserve, for 16 bits.
#endif

vec2 widen_halves(uint word, uint type) {
#if defined(KEEPS_SUBNORMALS) && !defined(PORTABLE)
  if (type == TYPE_F16) return unpackHalf2x16(word);
#endif
  return widen_pair(word, type);
}

// The bits of one element, at any address that is aligned to it.
uint load_bits(Address address, uint type) {
  uint word = Words(containing_word(address)).at[0];
  return type == TYPE_F32 ? word : (word >> (8u * (address.x & 2u))) & 0xffffu;
}

float widen_bits(uint bits, uint type) {
  return type == TYPE_F32 ? uintBitsToFloat(bits) : widen_halves(bits, type).x;
}

// Eight consecutive elements.
struct Octet {
  vec4 quad[2];
};

// The address is a multiple of 16.
Octet load_octet(Address row, uint octet, uint type) {
  Octet elements;
  if (type == TYPE_F32) {
    UNROLLED(i, 2u) elements.quad[i] = uintBitsToFloat(Words4(row).at[2u * octet + i]);
    return elements;
  }
  uvec4 words = Words4(row).at[octet];
  UNROLLED(i, 2u)
    elements.quad[i] = vec4(widen_halves(words[2u * i], type), widen_halves(words[2u * i + 1u], type));
  return elements;
}

// At any alignment and stride. Elements from `count` on are zero.
vec4 load_checked_quad(Address row, uvec2 stride, uint first, uint count, uint type) {
  vec4 quad;
  UNROLLED(i, 4u) {
    uint bits = load_bits(advance(row, min(first + i, count - 1u), stride), type);
    quad[i] = widen_bits(first + i < count ? bits : 0u, type);
  }
  return quad;
}

// Not zero if any element of these words is not finite: only a full exponent carries into the sign's place.
uint non_finite_bits(uvec4 words, uint type) {
  uint exponents = type == TYPE_F32 ? 0x7f800000u : type == TYPE_F16 ? 0x7c007c00u : 0x7f807f80u;
  uint signs = type == TYPE_F32 ? 0x80000000u : 0x80008000u;
  uvec4 carries = (words & exponents) + (signs - exponents);
  return (carries.x | carries.y | carries.z | carries.w) & signs;
}
