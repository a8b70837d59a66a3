// Quantized A in the matrix kernel: decoded into the arena if it lies as the caller stored it, or into
// registers if it was packed.
#include "gemm/load/half_weights.glsl"

f16vec2 watched_scale(vec2 scale, uint slot, bool scales_rows);
#include "gemm/load/packed_weights.glsl"

#define SIDE(name) A_##name
#include "gemm/load/arena_fragments.glsl"
#include "gemm/load/dealt_slices.glsl"

const uint A_SLOTS = A_PACKED ? SCALE_SLOTS : A_SLICES;
uint A_slot_row(uint slot) { return A_PACKED ? scale_run_place(slot).x : A_slice_place(slot).x; }

#include "gemm/load/row_tops.glsl"
#undef SIDE
#include "gemm/load/block_reader.glsl"

f16vec2 watched_scale(vec2 scale, uint slot, bool scales_rows) {
  A_watch(slot, scale_size(scale));
  return half_scale(scales_rows ? scale * A_row_scale(slot) : scale);
}

void publish_slice(uint slot, uint first, bool scales_rows) {
  Slice slice = A_slices[slot];
  UNROLLED(run, 4u) {
    f16vec2 scale = watched_scale(slice_scale(slice, 2u * run), slot, scales_rows);
    uvec4 words;
    UNROLLED(i, 2u) {
      uint codes = slice_codes(slice, 2u * run + i);
      f16vec2 even = half_weights(half_values(codes & 0x00ff00ffu, 0u), scale.xx, scale.yy);
      f16vec2 odd = half_weights(half_values(codes >> 8 & 0x00ff00ffu, 0u), scale.xx, scale.yy);
      words[2u * i] = packFloat2x16(f16vec2(even.x, odd.x));
      words[2u * i + 1u] = packFloat2x16(f16vec2(even.y, odd.y));
    }
    arena[first + run] = words;
  }
}

void A_start(Source source) {
  if (A_PACKED) {
    A_start_packed(source);
  } else {
    A_start_reading(source);
  }
}

// Bundles are small enough to be read a whole step ahead.
const bool A_REFILLS = false, A_HAS_RAGGED_STEPS = false;
void A_refill(uint depth) {}

void A_read_whole() {
  if (A_PACKED) {
    A_read_headers();
    A_read_bundles();
  } else {
    A_read_slices();
  }
}

void A_read_ragged() { A_read_whole(); }

void A_publish(uint copy, bool scales_rows) {
  if (A_PACKED) {
    A_publish_scales(copy, scales_rows);
    return;
  }
  UNROLLED(i, A_SLICES) {
    uvec2 place = A_slice_place(i);
    if (A_owns_slice(i)) publish_slice(i, A_copy_start(copy) + place.x * A_PITCH + 4u * place.y, scales_rows);
  }
}

A_Fragment A_fragment(uint copy, uint row, uint depth) {
  if (A_PACKED) return A_packed_fragment(copy, row, depth);
  return A_staged_fragment(copy, A_worker() * REPEAT_M + row, worker_k() * REPEAT_K + depth);
}
