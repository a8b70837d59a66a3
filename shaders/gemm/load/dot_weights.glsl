// Quantized weights and 8-bit activations, on their way to shared memory as slices of signed bytes.
#include "gemm/load/dot_slices.glsl"

#define SIDE(name) A_##name
#include "gemm/load/dealt_slices.glsl"
#ifdef UNIT_INT8
#include "gemm/portable/fragment_tile.glsl"
#else
#include "gemm/load/dot_tile.glsl"
#endif
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/dealt_slices.glsl"
#ifdef UNIT_INT8
#include "gemm/portable/fragment_tile.glsl"
#else
#include "gemm/load/dot_tile.glsl"
#endif
#undef SIDE
#include "gemm/load/block_reader.glsl"

void A_publish(uint copy) {
  UNROLLED(i, A_SLICES) {
    if (!A_owns_slice(i)) continue;
    DotSlice slice = dot_slice_of(A_slices[i]);
#ifdef HAS_GUARD
    UNROLLED(factor, 2u) watch(A_range, slice.factors[factor]);
#endif
    A_store_slice(copy, A_slice_place(i), slice);
  }
}

DotSlice B_slices[B_SLICES];
Source B_records;
const bool B_is_regular = true;

void B_start_reading(Source source) { B_records = source; }

void B_read_whole() {
  UNROLLED(i, B_SLICES) B_slices[i] = read_record(B_records, B_slice_place(i));
  B_records.first_k += STEP_STRIDE;
}

void B_read_ragged() { B_read_whole(); }

void B_publish(uint copy) {
  UNROLLED(i, B_SLICES) {
    if (!B_owns_slice(i)) continue;
#ifdef HAS_GUARD
    watch(B_range, B_slices[i].factors.x);
#endif
    B_store_slice(copy, B_slice_place(i), B_slices[i]);
  }
}
