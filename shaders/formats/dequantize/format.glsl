// What a file of formats/ defines so that its weights can be dequantized, and what it may use. The build
// writes format_choice.glsl, which includes one such file.
//
// A row is made of blocks of BLOCK_BYTES, each with SUB_BLOCKS_PER_BLOCK sub-blocks of 32 weights. A weight
// is scale * value + offset, where its value is (code ^ CODE_FLIP) - CODE_ZERO, or CODE_VALUES[code] if the
// format defines that table.
//   LOW_BIT(sub_block, i)             the bit of a block at which the LOW_BITS of code i start
//   HIGH_BIT(sub_block, i)            the same for its HIGH_BITS, if it has any
//   HEADER_OFFSET, HEADER_BYTES       the bytes of a block that are not codes
//   scale_and_offset(header, index)   for the block's weights from index * SCALE_LENGTH on
//   HAS_OFFSET                        false if every offset is zero
//   HAS_WIDE_SCALES                   true if a scale may be finer than f16's subnormals; optional

const uint SUB_BLOCK_LENGTH = 32u;

// Bytes past HEADER_BYTES hold anything.
struct Header {
  uint word[5];
};

// A format does its float arithmetic with these, so that the portable kernels can fix their rounding. The
// integers are below 2^12 in magnitude.
#ifdef PORTABLE
float header_f16(Header header, uint byte) { return widen_f16(header.word[byte / 4u] >> (byte % 4u * 8u)); }
#define SCALED(factor, integer) pinned_product(vec4(factor), vec4(integer)).x
// A finite f16 gives an exact product that is zero or normal, so it needs no test of its range.
float scaled_f16(float factor, int integer) {
  if (!ROUNDS_TO_NEAREST) return SCALED(factor, integer);
  uint bits = floatBitsToUint(factor);
  bool is_finite = (bits & INFINITY_BITS.x) != INFINITY_BITS.x;
  uint product =
      floatBitsToUint(device_product(vec4(uintBitsToFloat(is_finite ? bits : 0u)), vec4(integer)).x);
  return uintBitsToFloat(is_finite      ? product
                         : integer == 0 ? NAN_BITS.x
                                        : bits ^ (uint(integer) & SIGN_BIT.x));
}
#else
#ifdef SCALES_ROWS
// This conversion keeps subnormals, by the DenormPreserve of gemm/mma/fragments_f16.glsl.
float header_f16(Header header, uint byte) { return unpackFloat2x16(header.word[byte / 4u])[byte / 2u % 2u]; }
#else
float header_f16(Header header, uint byte) { return widen_f16_pair(header.word[byte / 4u])[byte / 2u % 2u]; }
#endif
#define SCALED(factor, integer) ((factor) * float(integer))
#define scaled_f16 SCALED
#endif

// Sixteen bytes hold codes 0 to 15 in their low halves, and 16 to 31 in their high halves.
#define SPLIT_NIBBLE_BIT(first_byte, i) (8u * ((first_byte) + (i) % 16u) + (i) / 16u * 4u)

#include "format_choice.glsl"

#ifndef HIGH_BIT
#define HIGH_BIT(sub_block, i) 0u
#endif

#ifndef HAS_WIDE_SCALES
#define HAS_WIDE_SCALES false
#endif

#define ALIGNMENT_OF(bytes) LESSER((bytes) & (0u - (bytes)), 16u)
const uint BLOCK_ALIGNMENT = ALIGNMENT_OF(BLOCK_BYTES);
const uint SUB_BLOCK_SCALES = SUB_BLOCK_LENGTH / SCALE_LENGTH;

// The index of the header that holds the scales of one sub-block of a row.
uint header_index(uint sub_block) {
#ifdef HAS_SEPARATE_HEADERS
  return WEIGHT_GROUP_SUB_BLOCKS == 0u ? 0u : sub_block / GREATER(WEIGHT_GROUP_SUB_BLOCKS, 1u);
#else
  return sub_block / SUB_BLOCKS_PER_BLOCK;
#endif
}

uint header_count(uint k) { return header_index(k / SUB_BLOCK_LENGTH - 1u) + 1u; }

#ifdef CODE_VALUES
// An indexed array in registers would become a chain of sixteen selects.
shared int code_values[16];
#endif

void prepare_format() {
#ifdef CODE_VALUES
  if (THREAD == 0u)
    UNROLLED(code, 16u) code_values[code] = CODE_VALUES[code];
  barrier();
#endif
}
