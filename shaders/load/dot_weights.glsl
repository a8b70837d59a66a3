// The dot kernel's operands when A is quantized. A's factors are the scales of a slice's two halves, or
// its scale and offset. B is as the quantize kernel leaves it.
#include "load/activation_record.glsl"

#define SIDE(name) A_##name
#include "load/dealt_slices.glsl"
#include "load/dot_tile.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "load/dealt_slices.glsl"
#include "load/dot_tile.glsl"
#undef SIDE
#include "load/block_reader.glsl"

void A_publish(uint copy) {
  UNROLLED(i, A_SLICES) {
    if (!A_owns_slice(i)) continue;
    DotSlice slice;
    UNROLLED(quad, 8u) slice.values[quad / 4u][quad % 4u] = slice_values(A_slices[i], quad);
    slice.factors = slice_scale(A_slices[i], 0u);
    if (SLICE_SCALES == 2u) slice.factors.y = slice_scale(A_slices[i], 4u).x;
    A_store_slice(copy, A_slice_place(i), slice);
  }
}

DotSlice B_slices[B_SLICES];
Source B_records;
const bool B_is_regular = true;

void B_start_reading(Source source) { B_records = source; }

void B_read_whole() {
  UNROLLED(i, B_SLICES) {
    uvec2 place = B_slice_place(i);
    uint row = min(B_records.first_row + place.x, B_records.rows - 1u);
    uint slice = B_records.first_k / SLICE_LENGTH + place.y, last = B_records.end_k / SLICE_LENGTH - 1u;
    Address line =
        wide_sum(B_records.matrix.address,
                 B_IS_GATHERED ? gathered_offset(MATRIX_B, row) : wide_product(row, B_records.matrix.pitch));
    Address record = advance(line, min(slice, last), RECORD_BYTES);
    UNROLLED(j, 2u) B_slices[i].values[j] = Words4(record).at[j];
    B_slices[i].factors = slice <= last ? uintBitsToFloat(Words2(record).at[4]) : vec2(0.0);
  }
  B_records.first_k += TILE_K;
}

void B_read_ragged() { B_read_whole(); }

void B_publish(uint copy) {
  UNROLLED(i, B_SLICES)
    if (B_owns_slice(i)) B_store_slice(copy, B_slice_place(i), B_slices[i]);
}
