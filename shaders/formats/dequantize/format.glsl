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

#include "formats/dequantize/fields.glsl"
#include "format_choice.glsl"

#ifndef HIGH_BIT
#define HIGH_BIT(sub_block, i) 0u
#endif

#ifndef HAS_WIDE_SCALES
#define HAS_WIDE_SCALES false
#endif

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
