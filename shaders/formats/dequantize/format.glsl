// What a file of formats/ defines so that its weights can be dequantized, and what it may use. The build
// writes format_choice.glsl, which includes one such file.
//
// A row is made of blocks of BLOCK_BYTES, each with SUB_BLOCKS_PER_BLOCK sub-blocks of 32 weights. A weight
// is scale * value + offset. Unless the format says otherwise, its value is (code ^ CODE_FLIP) - CODE_ZERO.
//   LOW_BIT(sub_block, i)             the bit of a block at which the LOW_BITS of code i start: 1, 2, 4 or 8
//   HIGH_BIT(sub_block, i)            the same for its HIGH_BITS, if it has any
//   HEADER_OFFSET, HEADER_BYTES       the bytes that a block's scales come from
//   SCALE_BIT(sub_block), SCALE_BITS  4, 8 or 16 more bits for each sub-block, which lie elsewhere; optional
//   scale_and_offset(header, index)   for the block's weights from index * SCALE_LENGTH on
//   HAS_OFFSET                        false if every offset is zero
//   HAS_FINE_SCALES                   true if a scale or a weight may be finer than f16's subnormals;
//   optional HAS_WIDE_SCALES                   true if it may also be anywhere in f32's range; optional
//
// These are for other kinds of code:
//   CODE_STEP                         multiplies the code
//   CODE_VALUES                       a table of 16 values
//   f16_bits_of_codes(word, shift)    small floats: the f16 bits for the codes at that bit of each half.
//                                     Matrix units get them times F16_FACTOR, and the scale times F16_UNIT
//   HAS_FLOAT_VALUES                  those products are the values, and are no integers. What matrix units
//                                     get is below 2^F16_VALUE_EXPONENT. There are no int8 kernels
//   LEVELS_OF or CODES_OF             a code is an index into a CODEBOOK: see codebook.glsl
//   HAS_SHARED_BYTES                  codes are no fields of bits, and codes_of_span(span, sub_block, quad)
//                                     gives four of them. They are never prepacked

#include "common/span.glsl"
#include "formats/dequantize/fields.glsl"
#include "format_choice.glsl"

#ifndef HIGH_BIT
#define HIGH_BIT(sub_block, i) 0u
#endif
#ifndef SCALE_BIT
#define SCALE_BIT(sub_block) 0u
const uint SCALE_BITS = 0u;
#endif
#ifndef HAS_WIDE_SCALES
#define HAS_WIDE_SCALES false
#endif
#ifndef CODE_STEP
#define CODE_STEP 1u
#endif

#if defined(LEVELS_OF) || defined(CODES_OF)
#define HAS_CODEBOOK
#include "formats/dequantize/codebook.glsl"
#else
const uint CODE_LENGTH = 1u;
#endif

#ifndef HAS_FINE_SCALES
#define HAS_FINE_SCALES HAS_WIDE_SCALES
#endif

// A compiler need not leave out a product with one.
#ifdef F16_UNIT
#define in_f16_units(scale) ((scale)*F16_UNIT)
#else
#define in_f16_units(scale) (scale)
#endif

const uint BLOCK_ALIGNMENT = ALIGNMENT_OF(BLOCK_BYTES);
const uint SUB_BLOCK_SCALES = SUB_BLOCK_LENGTH / SCALE_LENGTH;
const bool HAS_TWO_OFFSETS = SUB_BLOCK_SCALES == 2u ? HAS_OFFSET : false;

// The index of the header that holds the scales of one sub-block of a row.
uint header_index(uint sub_block) {
#ifdef HAS_SEPARATE_HEADERS
  return WEIGHT_GROUP_SUB_BLOCKS == 0u ? 0u : sub_block / GREATER(WEIGHT_GROUP_SUB_BLOCKS, 1u);
#else
  return sub_block / SUB_BLOCKS_PER_BLOCK;
#endif
}

uint header_count(uint k) { return header_index(k / SUB_BLOCK_LENGTH - 1u) + 1u; }

// Matrix units take small floats without their table.
#if defined(CODE_VALUES) && !(defined(MMA_F16) && defined(F16_FACTOR))
#define LOOKS_UP_VALUES
// An indexed array in registers would become a chain of sixteen selects. Matrix units get the bits of an f16,
// because converting an integer is slow.
shared int code_values[16];
#endif

// All invocations call this together, before they dequantize.
void prepare_format() {
#ifdef LOOKS_UP_VALUES
  if (THREAD == 0u) {
#ifdef MMA_F16
    UNROLLED(code, 16u) code_values[code] = int(packHalf2x16(vec2(CODE_VALUES[code], 0.0)));
#else
    UNROLLED(code, 16u) code_values[code] = CODE_VALUES[code];
#endif
  }
  barrier();
#endif
#ifdef HAS_CODEBOOK
  expand_codebook();
  barrier();
#endif
}
