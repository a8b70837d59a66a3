// Reads and decodes one slice of weights, as they lie in the caller's memory.
#include "gemm/load/format.glsl"
#include "gemm/load/span.glsl"

const uint LOW_SPAN = (LOW_BIT(0u, 31u) - LOW_BIT(0u, 0u)) / 8u + 1u;
const uint HIGH_SPAN = HIGH_BITS == 0u ? 0u : (HIGH_BIT(0u, 31u) - HIGH_BIT(0u, 0u)) / 8u + 1u;

struct Slice {
  Span low, high, header, zero;
  uint index;  // In its block.
  bool is_past_end;
};

// Rows and slices past the end are read as the last one.
Slice read_slice(Source source, uint row, uint index) {
  Slice slice;
  slice.is_past_end = index >= source.end_k / SLICE_LENGTH;
  index = min(index, source.end_k / SLICE_LENGTH - 1u);
  row = min(source.first_row + row, source.rows - 1u);
  slice.index = index % BLOCK_SLICES;
  Address block =
      advance(advance(source.matrix.address, row, source.matrix.pitch), index / BLOCK_SLICES * BLOCK_BYTES);
  slice.low = load_span(advance(block, LOW_BIT(slice.index, 0u) / 8u), LOW_SPAN, BLOCK_ALIGNMENT);
  if (HIGH_BITS != 0u)
    slice.high = load_span(advance(block, HIGH_BIT(slice.index, 0u) / 8u), HIGH_SPAN, BLOCK_ALIGNMENT);
#ifdef HAS_SEPARATE_HEADERS
  uint groups = header_count(source.depth), group = header_index(index);
  slice.header = load_span(advance(advance(source.scales, row, 2u * groups), 2u * group), 2u, 2u);
  if (GROUP_HAS_ZEROS) slice.zero = load_span(advance(advance(source.zeros, row, groups), group), 1u, 1u);
#else
  slice.header = load_span(advance(block, HEADER_OFFSET), HEADER_BYTES, BLOCK_ALIGNMENT);
#endif
  return slice;
}

Header slice_header(Slice slice) {
  Header header;
#ifdef HAS_SEPARATE_HEADERS
  header.word[0] = span_word(slice.header, 0u, 2u) & 0xffffu;
  if (GROUP_HAS_ZEROS) header.word[0] |= span_word(slice.zero, 0u, 1u) << 16;
#else
  UNROLLED(i, 5u) header.word[i] = span_word(slice.header, i, BLOCK_ALIGNMENT);
#endif
  return header;
}

// The scale and offset of weights 4 * quad to 4 * quad + 3. Past the end both are zero.
vec2 slice_scale(Slice slice, uint quad) {
  vec2 scale = scale_and_offset(slice_header(slice), slice.index * SLICE_SCALES + 4u * quad / SCALE_LENGTH);
  return slice.is_past_end ? vec2(0.0) : scale;
}

// Four fields of `bits` bits, `spacing` bits apart from bit `first` + `shift` of a span, one to a byte.
uint four_fields(Span span, uint first, uint shift, uint spacing, uint bits) {
  uint word = span_word(span, first / 32u, BLOCK_ALIGNMENT) >> first % 32u + shift;
  uint mask = (1u << bits) - 1u;
  if (spacing == 8u) return word & mask * 0x01010101u;
  if (spacing == 1u) return (word & 15u) * 0x00204081u & 0x01010101u;
  uint fields = 0u;
  UNROLLED(i, 4u) fields |= (word >> i * spacing & mask) << 8u * i;
  return fields;
}

// The codes of weights 4 * quad to 4 * quad + 3, one to a byte, after CODE_FLIP.
uint slice_codes(Slice slice, uint quad) {
  uint codes = four_fields(slice.low, LOW_BIT(0u, 4u * quad) - LOW_BIT(0u, 0u), LOW_BIT(slice.index, 0u) % 8u,
                           LOW_BIT(0u, 1u) - LOW_BIT(0u, 0u), LOW_BITS);
  if (HIGH_BITS != 0u) {
    codes |= four_fields(slice.high, HIGH_BIT(0u, 4u * quad) - HIGH_BIT(0u, 0u),
                         HIGH_BIT(slice.index, 0u) % 8u, HIGH_BIT(0u, 1u) - HIGH_BIT(0u, 0u), HIGH_BITS)
             << LOW_BITS;
  }
  return codes ^ CODE_FLIP * 0x01010101u;
}

// Their values, as signed bytes.
uint slice_values(Slice slice, uint quad) {
  uint codes = slice_codes(slice, quad);
#ifdef CODE_VALUES
  uint values = 0u;
  UNROLLED(i, 4u) values |= uint(code_values[codes >> 8u * i & 0xffu] & 0xff) << 8u * i;
  return values;
#else
  // Adding to 128 and flipping the top bit subtracts without a borrow between bytes.
  return codes + (128u - CODE_ZERO) * 0x01010101u ^ 0x80808080u;
#endif
}

#ifndef PORTABLE
vec4 slice_weights(Slice slice, uint quad) {
  uvec4 codes = uvec4(slice_codes(slice, quad)) >> uvec4(0u, 8u, 16u, 24u) & 0xffu;
#ifdef CODE_VALUES
  vec4 values = vec4(code_values[codes.x], code_values[codes.y], code_values[codes.z], code_values[codes.w]);
#else
  // A code is the low bits of the float 2^23 + code: two fast operations, where a conversion is slow.
  precise vec4 values = uintBitsToFloat(codes | 0x4b000000u) - float(0x800000u + CODE_ZERO);
#endif
  vec2 scale = slice_scale(slice, quad);
  return HAS_OFFSET ? fma(values, vec4(scale.x), vec4(scale.y)) : values * scale.x;
}
#endif
