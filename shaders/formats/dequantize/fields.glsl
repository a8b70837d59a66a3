// What the files of formats/ use to name the fields of a block.
const uint SUB_BLOCK_LENGTH = 32u;

// Bytes past HEADER_BYTES hold anything.
struct Header {
  uint word[5];
  uint own;  // Starts with the SCALE_BITS of the sub-block in question, if the format has them.
};

// A format does its float arithmetic with these, so that the portable kernels can fix their rounding. The
// integers are below 2^12 in magnitude.
#ifdef PORTABLE
float header_f16(Header header, uint byte) {
  uint word = header.word[byte / 4u], bits = word >> (byte % 4u * 8u);
  if (IS_TRYING) {
    fail_if((bits & 0x7c00u) == 0x7c00u);
    return widen_f16_pair(word)[byte / 2u % 2u];
  }
  return widen_f16(bits);
}
#define SCALED(factor, integer) pinned_product(vec4(factor), vec4(integer)).x
// A finite f16 gives an exact product that is zero or normal, so it needs no test of its range.
float scaled_f16(float factor, int integer) {
  if (!ROUNDS_TO_NEAREST) return SCALED(factor, integer);
  if (IS_TRYING) return device_product(vec4(factor), vec4(integer)).x;
  uint bits = floatBitsToUint(factor);
  bool is_finite = (bits & INFINITY_BITS.x) != INFINITY_BITS.x;
  uint product =
      floatBitsToUint(device_product(vec4(uintBitsToFloat(is_finite ? bits : 0u)), vec4(integer)).x);
  return uintBitsToFloat(is_finite      ? product
                         : integer == 0 ? NAN_BITS.x
                                        : bits ^ (uint(integer) & SIGN_BIT.x));
}
// For a number that comes from an f16, and so is far from f32's subnormals.
float halved(float x, uint times) {
  uint bits = floatBitsToUint(x), exponent = bits & INFINITY_BITS.x;
  return exponent == 0u || exponent == INFINITY_BITS.x ? x : uintBitsToFloat(bits - (times << 23));
}
#else
#if defined(SCALES_ROWS) || defined(MMA_F16) && defined(KEEPS_SUBNORMALS)
// This conversion keeps subnormals, by the DenormPreserve of gemm/mma/fragments_f16.glsl.
float header_f16(Header header, uint byte) { return unpackFloat2x16(header.word[byte / 4u])[byte / 2u % 2u]; }
#else
float header_f16(Header header, uint byte) { return widen_f16_pair(header.word[byte / 4u])[byte / 2u % 2u]; }
#endif
#define SCALED(factor, integer) ((factor) * float(integer))
#define scaled_f16 SCALED
float halved(float x, uint times) { return x * uintBitsToFloat((127u - times) << 23); }
#endif

float odd_multiple(float factor, uint field) { return scaled_f16(factor, int(2u * field + 1u)); }

// Shifts a word so that one of its bits comes to another place.
uint moved(uint word, uint from, uint to) { return from > to ? word >> (from - to) : word << (to - from); }

// To the right, by less than 32 bits.
uint rotated(uint word, uint bits) { return (word >> bits) | (word << ((32u - bits) % 32u)); }

// Sixteen bytes hold codes 0 to 15 in their low halves, and 16 to 31 in their high halves.
#define SPLIT_NIBBLE_BIT(first_byte, i) (8u * ((first_byte) + (i) % 16u) + (i) / 16u * 4u)
// Each 32 bytes hold four sub-blocks, which take two bits of every byte.
#define STACKED_PAIR_BIT(first_byte, sub_block, i) \
  (8u * ((first_byte) + (sub_block) / 4u * 32u + (i)) + (sub_block) % 4u * 2u)

// For the files of codebooks/. NVIDIA serves the constants that a subgroup asks for one at a time, up to 8
// bytes each.
#define WORDS uvec2

#define ALIGNMENT_OF(bytes) LESSER((bytes) & (0u - (bytes)), 16u)
