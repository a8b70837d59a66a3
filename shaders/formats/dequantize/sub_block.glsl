// Loads a sub-block of 32 weights as the caller stored it, and dequantizes it to codes, integers or f32.
#include "formats/dequantize/format.glsl"
#include "common/span.glsl"

const uint LOW_SPAN = (LOW_BIT(0u, 31u) - LOW_BIT(0u, 0u)) / 8u + 1u;
const uint HIGH_SPAN = HIGH_BITS == 0u ? 0u : (HIGH_BIT(0u, 31u) - HIGH_BIT(0u, 0u)) / 8u + 1u;
// The high bits may be less aligned than their block: Q5_1's lie 4 bytes into a block that is aligned to 8.
const uint HIGH_ALIGNMENT = ALIGNMENT_OF(BLOCK_BYTES | HIGH_BIT(0u, 0u) / 8u);

struct SubBlock {
  Span low, high, header, zero;
  uint index;  // In its block.
  bool is_past_end;
};

// Rows and sub-blocks past the end are read as the last one.
SubBlock read_sub_block(Source source, uint row, uint index) {
  SubBlock sub_block;
  sub_block.is_past_end = index >= source.end_k / SUB_BLOCK_LENGTH;
  index = min(index, source.end_k / SUB_BLOCK_LENGTH - 1u);
  row = min(source.first_row + row, source.rows - 1u);
  sub_block.index = index % SUB_BLOCKS_PER_BLOCK;
  Address block = advance(advance(source.matrix.address, row, source.matrix.stride),
                          index / SUB_BLOCKS_PER_BLOCK * BLOCK_BYTES);
  sub_block.low = load_span(advance(block, LOW_BIT(sub_block.index, 0u) / 8u), LOW_SPAN, BLOCK_ALIGNMENT);
  if (HIGH_BITS != 0u)
    sub_block.high = load_span(advance(block, HIGH_BIT(sub_block.index, 0u) / 8u), HIGH_SPAN, HIGH_ALIGNMENT);
#ifdef HAS_SEPARATE_HEADERS
  uint weight_groups = header_count(source.k), weight_group = header_index(index);
  sub_block.header =
      load_span(advance(advance(source.scales, row, 2u * weight_groups), 2u * weight_group), 2u, 2u);
  if (HAS_ZERO_POINTS)
    sub_block.zero = load_span(advance(advance(source.zeros, row, weight_groups), weight_group), 1u, 1u);
#else
  sub_block.header = load_span(advance(block, HEADER_OFFSET), HEADER_BYTES, BLOCK_ALIGNMENT);
#endif
  return sub_block;
}

Header sub_block_header(SubBlock sub_block) {
  Header header;
#ifdef HAS_SEPARATE_HEADERS
  header.word[0] = span_word(sub_block.header, 0u, 2u) & 0xffffu;
  if (HAS_ZERO_POINTS) header.word[0] |= span_word(sub_block.zero, 0u, 1u) << 16;
#else
  UNROLLED(i, 5u) header.word[i] = span_word(sub_block.header, i, BLOCK_ALIGNMENT);
#endif
  return header;
}

// The scale and offset of weights 4 * quad to 4 * quad + 3. Past the end both are zero.
vec2 sub_block_scale(SubBlock sub_block, uint quad) {
  vec2 scale = scale_and_offset(sub_block_header(sub_block),
                                sub_block.index * SUB_BLOCK_SCALES + 4u * quad / SCALE_LENGTH);
  return sub_block.is_past_end ? vec2(0.0) : scale;
}

// The codes of weights 4 * quad to 4 * quad + 3, one to a byte, after CODE_FLIP.
uint sub_block_codes(SubBlock sub_block, uint quad) {
  uint codes = four_fields(sub_block.low, BLOCK_ALIGNMENT, LOW_BIT(0u, 4u * quad) - LOW_BIT(0u, 0u),
                           LOW_BIT(sub_block.index, 0u) % 8u, LOW_BIT(0u, 1u) - LOW_BIT(0u, 0u), LOW_BITS);
  if (HIGH_BITS != 0u) {
    codes |= four_fields(sub_block.high, HIGH_ALIGNMENT, HIGH_BIT(0u, 4u * quad) - HIGH_BIT(0u, 0u),
                         HIGH_BIT(sub_block.index, 0u) % 8u, HIGH_BIT(0u, 1u) - HIGH_BIT(0u, 0u), HIGH_BITS)
             << LOW_BITS;
  }
  return codes ^ (CODE_FLIP * 0x01010101u);
}

// The values of the same four weights, as signed bytes.
uint sub_block_values(SubBlock sub_block, uint quad) {
  uint codes = sub_block_codes(sub_block, quad);
#ifdef CODE_VALUES
  uint values = 0u;
  UNROLLED(i, 4u) values |= uint(code_values[(codes >> (8u * i)) & 0xffu] & 0xff) << (8u * i);
  return values;
#else
  // Adding to 128 and flipping the top bit subtracts without a borrow between bytes.
  return (codes + (128u - CODE_ZERO) * 0x01010101u) ^ 0x80808080u;
#endif
}

#ifndef PORTABLE
vec4 dequantize_quad(SubBlock sub_block, uint quad) {
  uvec4 codes = (uvec4(sub_block_codes(sub_block, quad)) >> uvec4(0u, 8u, 16u, 24u)) & 0xffu;
#ifdef CODE_VALUES
  vec4 values = vec4(code_values[codes.x], code_values[codes.y], code_values[codes.z], code_values[codes.w]);
#else
  // A code is the low bits of the float 2^23 + code: two fast operations, where a conversion is slow.
  precise vec4 values = uintBitsToFloat(codes | 0x4b000000u) - float(0x800000u + CODE_ZERO);
#endif
  vec2 scale = sub_block_scale(sub_block, quad);
  return HAS_OFFSET ? fma(values, vec4(scale.x), vec4(scale.y)) : values * scale.x;
}
#endif
