// Quantized weights and 8-bit activations as slices for dot products.
#include "gemm/load/activation_record.glsl"

// The factors are the scales of the slice's two halves, or its scale and offset.
DotSlice dot_slice_of(Slice weights) {
  DotSlice slice;
  UNROLLED(quad, 8u) slice.values[quad / 4u][quad % 4u] = slice_values(weights, quad);
  slice.factors = slice_scale(weights, 0u);
  if (SLICE_SCALES == 2u) slice.factors.y = slice_scale(weights, 4u).x;
  return slice;
}

// `place` is a row and a slice of the step. Past the end of k the factors are zero.
DotSlice read_record(Source records, uvec2 place) {
  uint row = min(records.first_row + place.x, records.rows - 1u);
  uint index = records.first_k / SLICE_LENGTH + place.y, last = records.end_k / SLICE_LENGTH - 1u;
  Address line = wide_sum(records.matrix.address, B_IS_GATHERED ? gathered_offset(MATRIX_B, row)
                                                                : wide_product(row, records.matrix.pitch));
  Address record = advance(line, min(index, last), RECORD_BYTES);
  DotSlice slice;
  UNROLLED(j, 2u) slice.values[j] = Words4(record).at[j];
  slice.factors = index <= last ? uintBitsToFloat(Words2(record).at[4]) : vec2(0.0);
  return slice;
}
