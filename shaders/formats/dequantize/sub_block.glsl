// Loads a sub-block of 32 weights as the caller stored it, and dequantizes it to codes, integers or f32.
#include "formats/dequantize/format.glsl"

// Each kind of field is loaded as one span, whose size and alignment follow from where its fields lie.
#define SPAN_BYTES(first_bit, last_bit, bits) (((last_bit) + (bits)-1u) / 8u - (first_bit) / 8u + 1u)
#define SPAN_ALIGNMENT(BIT) \
  ALIGNMENT_OF(BLOCK_BYTES | (BIT(0u, 0u) | BIT(1u, 0u) | BIT(2u, 0u) | BIT(4u, 0u)) / 8u)
#define OWN_SCALE_BIT(sub_block, i) SCALE_BIT(sub_block)

const uint LAST_CODE = SUB_BLOCK_LENGTH / CODE_LENGTH - 1u;
const uint LOW_SPAN = SPAN_BYTES(LOW_BIT(0u, 0u), LOW_BIT(0u, LAST_CODE), LOW_BITS);
const uint HIGH_SPAN =
    HIGH_BITS == 0u ? 0u : SPAN_BYTES(HIGH_BIT(0u, 0u), HIGH_BIT(0u, LAST_CODE), HIGH_BITS);
const uint LOW_ALIGNMENT = SPAN_ALIGNMENT(LOW_BIT), HIGH_ALIGNMENT = SPAN_ALIGNMENT(HIGH_BIT);
const uint OWN_SCALE_ALIGNMENT = SPAN_ALIGNMENT(OWN_SCALE_BIT);
#ifdef HAS_CODEBOOK
const uint SIGNS_ALIGNMENT = SPAN_ALIGNMENT(SIGNS_BIT);
#endif

struct SubBlock {
  // `own` holds the sub-block's SCALE_BITS, or its weight group's zero point.
  Span low, high, header, own;
#ifdef HAS_CODEBOOK
  Span signs;
#endif
  uint index;  // In its block.
  bool is_past_end;
};

// The sub-blocks that may be read as a group. Codes that share bytes lie at uneven offsets.
#ifdef HAS_SHARED_BYTES
const uint LARGEST_GROUP = 1u;
#else
const uint LARGEST_GROUP = SUB_BLOCKS_PER_BLOCK;
#endif

// An includer that keeps blocks elsewhere than in memory defines this.
#ifndef load_block_span
#define load_block_span load_span
#endif

// Sub-block `member` of a group, whose size divides a block's. Rows and groups past the end are read as the
// last one.
SubBlock read_sub_block(Source source, uint row, uint group, uint size, uint member) {
  SubBlock sub_block;
  uint groups = source.end_k / SUB_BLOCK_LENGTH / size, first = min(group, groups - 1u) * size,
       index = first | member;
  sub_block.is_past_end = group >= groups;
  row = min(source.first_row + row, source.rows - 1u);
  sub_block.index = index % SUB_BLOCKS_PER_BLOCK;
  Address block = advance(advance(source.matrix.address, row, source.matrix.stride),
                          first / SUB_BLOCKS_PER_BLOCK * BLOCK_BYTES);
  // A member's share of the offset is a constant, so a compiler sees which loads the members have in common.
#define FIELDS_AT(BIT) \
  advance(block, BIT(first % SUB_BLOCKS_PER_BLOCK, 0u) / 8u + (BIT(member, 0u) / 8u - BIT(0u, 0u) / 8u))
  sub_block.low = load_block_span(FIELDS_AT(LOW_BIT), LOW_SPAN, LOW_ALIGNMENT);
  if (HIGH_BITS != 0u) sub_block.high = load_block_span(FIELDS_AT(HIGH_BIT), HIGH_SPAN, HIGH_ALIGNMENT);
#ifdef HAS_CODEBOOK
  if (SIGN_BITS != 0u) {
    sub_block.signs = load_block_span(
        FIELDS_AT(SIGNS_BIT), SPAN_BYTES(SIGNS_BIT(0u, 0u), SIGNS_BIT(0u, 3u), SIGN_BITS), SIGNS_ALIGNMENT);
  }
#endif
#ifdef HAS_SEPARATE_HEADERS
  uint weight_groups = header_count(source.k), weight_group = header_index(index);
  Address scales = advance(source.scales, group_row(row), GROUP_SCALE_BYTES * weight_groups);
  sub_block.header =
      load_span(advance(scales, GROUP_SCALE_BYTES * weight_group), GROUP_SCALE_BYTES, GROUP_SCALE_BYTES);
  if (HAS_ZERO_POINTS)
    sub_block.own = load_span(advance(advance(source.zeros, row, weight_groups), weight_group), 1u, 1u);
#else
  sub_block.header = load_block_span(advance(block, HEADER_OFFSET), HEADER_BYTES, BLOCK_ALIGNMENT);
  if (SCALE_BITS != 0u) {
    sub_block.own = load_block_span(FIELDS_AT(OWN_SCALE_BIT), DIVIDE_UP(SCALE_BITS, 8u), OWN_SCALE_ALIGNMENT);
  }
#endif
  return sub_block;
}

SubBlock read_sub_block(Source source, uint row, uint index) {
  return read_sub_block(source, row, index, 1u, 0u);
}

Header sub_block_header(SubBlock sub_block) {
  Header header;
#ifdef HAS_SEPARATE_HEADERS
  header.word[0] = span_word(sub_block.header, 0u, GROUP_SCALE_BYTES);
  if (HAS_ZERO_POINTS) header.word[0] = (header.word[0] & 0xffffu) | (span_word(sub_block.own, 0u, 1u) << 16);
#else
  UNROLLED(i, 5u) header.word[i] = span_word(sub_block.header, i, BLOCK_ALIGNMENT);
  if (SCALE_BITS != 0u)
    header.own = span_word(sub_block.own, 0u, OWN_SCALE_ALIGNMENT) >> (SCALE_BIT(sub_block.index) % 8u);
#endif
  return header;
}

// The scale and offset of weights 4 * quad to 4 * quad + 3. Past the end both are zero.
vec2 sub_block_scale(SubBlock sub_block, uint quad) {
  vec2 scale = scale_and_offset(sub_block_header(sub_block),
                                sub_block.index * SUB_BLOCK_SCALES + 4u * quad / SCALE_LENGTH);
  return sub_block.is_past_end ? vec2(0.0) : scale;
}

#ifdef HAS_CODEBOOK
// The bits of a span from field i on. No field crosses a word.
#define FIELD(span, alignment, BIT, i)                                       \
  (span_word(span, (BIT(0u, i) - BIT(0u, 0u) / 8u * 8u) / 32u, alignment) >> \
   ((BIT(0u, i) - BIT(0u, 0u) / 8u * 8u) % 32u))
#endif

// The codes of weights 4 * quad to 4 * quad + 3, one to a byte, after CODE_FLIP.
uint sub_block_codes(SubBlock sub_block, uint quad) {
#if defined(HAS_CODEBOOK)
  uint code = quad / CODE_QUADS, index = FIELD(sub_block.low, LOW_ALIGNMENT, LOW_BIT, code) & 0xffu;
  if (HIGH_BITS != 0u) index |= FIELD(sub_block.high, HIGH_ALIGNMENT, HIGH_BIT, code) << 8;
  uint signs = SIGN_BITS == 0u ? 0u : FIELD(sub_block.signs, SIGNS_ALIGNMENT, SIGNS_BIT, quad / 2u);
  if (SIGN_BITS == 7u && quad % 2u == 1u) signs = (signs & 0x7fu) | (uint(bitCount(signs & 0x7fu)) << 7);
  return codebook_codes(index, 0u, quad % CODE_QUADS, spread_signs(signs >> (quad % 2u * 4u)));
#elif defined(HAS_SHARED_BYTES)
  return codes_of_span(sub_block.low, sub_block.index, quad);
#else
  uint codes = four_fields(sub_block.low, LOW_ALIGNMENT, LOW_BIT(0u, 4u * quad) - LOW_BIT(0u, 0u),
                           LOW_BIT(sub_block.index, 0u) % 8u, LOW_BIT(0u, 1u) - LOW_BIT(0u, 0u), LOW_BITS);
  if (HIGH_BITS != 0u) {
    codes |= four_fields(sub_block.high, HIGH_ALIGNMENT, HIGH_BIT(0u, 4u * quad) - HIGH_BIT(0u, 0u),
                         HIGH_BIT(sub_block.index, 0u) % 8u, HIGH_BIT(0u, 1u) - HIGH_BIT(0u, 0u), HIGH_BITS)
             << LOW_BITS;
  }
#ifdef HAS_FLOAT_VALUES
  // A scale of zero would not cancel an infinity.
  if (sub_block.is_past_end) codes = 0u;
#endif
  return codes ^ (CODE_FLIP * 0x01010101u);
#endif
}

#ifndef MMA_F16
#ifdef HAS_FLOAT_VALUES
// The values of the same four weights, over FLOAT_UNIT.
const float FLOAT_UNIT = F16_FACTOR * F16_UNIT;

vec4 sub_block_floats(SubBlock sub_block, uint quad) {
  uint codes = sub_block_codes(sub_block, quad);
  return vec4(widen_pair(f16_bits_of_codes(codes, 0u), TYPE_F16),
              widen_pair(f16_bits_of_codes(codes, 8u), TYPE_F16))
      .xzyw;
}
#else
// The values of the same four weights, as signed bytes.
uint sub_block_values(SubBlock sub_block, uint quad) {
  uint codes = sub_block_codes(sub_block, quad);
#ifdef CODE_VALUES
  uint values = 0u;
  UNROLLED(i, 4u) values |= uint(code_values[(codes >> (8u * i)) & 0xffu] & 0xff) << (8u * i);
  return values;
#else
  if (CODE_ZERO == 0u) return codes * CODE_STEP;
  // Adding to 128 and flipping the top bit subtracts without a borrow between bytes.
  return (codes * CODE_STEP + (128u - CODE_ZERO) * 0x01010101u) ^ 0x80808080u;
#endif
}
#endif

#ifndef PORTABLE
vec4 dequantize_quad(SubBlock sub_block, uint quad) {
#ifdef HAS_FLOAT_VALUES
  precise vec4 values = sub_block_floats(sub_block, quad) * FLOAT_UNIT;
#else
  uvec4 codes = (uvec4(sub_block_codes(sub_block, quad) * CODE_STEP) >> uvec4(0u, 8u, 16u, 24u)) & 0xffu;
#ifdef CODE_VALUES
  vec4 values = vec4(code_values[codes.x], code_values[codes.y], code_values[codes.z], code_values[codes.w]);
#else
  // A code is the low bits of the float 2^23 + code: two fast operations, where a conversion is slow.
  precise vec4 values = uintBitsToFloat(codes | 0x4b000000u) - float(0x800000u + CODE_ZERO);
  if (CONVERTS_BYTES) values = CODE_ZERO == 0u ? vec4(codes) : vec4(codes) - float(CODE_ZERO);
#endif
#endif
  vec2 scale = sub_block_scale(sub_block, quad);
  return HAS_OFFSET ? fma(values, vec4(scale.x), vec4(scale.y)) : values * scale.x;
}
#endif
#endif
