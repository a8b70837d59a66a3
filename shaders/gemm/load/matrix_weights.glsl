// Loads quantized A in the `matrix` family. It is dequantized into shared memory if it lies as the caller
// stored it, or into registers if it was prepacked.
#include "formats/dequantize/to_f16.glsl"

f16vec2 tracked_scale(vec2 scale, uint slot, bool scales_rows);
#include "gemm/load/matrix_prepacked_weights.glsl"

#define SIDE(name) A_##name
#include "gemm/load/shared_fragments.glsl"
#include "gemm/load/sub_block_map.glsl"

const uint A_SLOTS = A_PACKED ? SCALE_SLOTS : A_SUB_BLOCKS;
uint A_slot_row(uint slot) { return A_PACKED ? scale_run_place(slot).x : A_sub_block_place(slot).x; }

#include "gemm/load/amax_tracking.glsl"
#undef SIDE
#include "gemm/load/weight_reader.glsl"

f16vec2 tracked_scale(vec2 scale, uint slot, bool scales_rows) {
  A_track_amax(slot, scale_size(scale));
  return f16_scale(scales_rows ? scale * A_row_scale(slot) : scale);
}

void dequantize_to_shared(uint slot, uint first, bool scales_rows) {
  SubBlock sub_block = A_sub_blocks[slot];
  UNROLLED(run, 4u) {
    f16vec2 scale = tracked_scale(in_f16_units(sub_block_scale(sub_block, 2u * run)), slot, scales_rows);
    uvec4 words;
    UNROLLED(i, 2u) {
      uint codes = sub_block_codes(sub_block, 2u * run + i);
      f16vec2 even = dequantize_f16(f16_values(codes, 0u), scale.xx, scale.yy);
      f16vec2 odd = dequantize_f16(f16_values(rotated(codes, 8u), 0u), scale.xx, scale.yy);
      words[2u * i] = packFloat2x16(f16vec2(even.x, odd.x));
      words[2u * i + 1u] = packFloat2x16(f16vec2(even.y, odd.y));
    }
    shared_memory[first + run] = words;
  }
}

void A_start(Source source) {
  if (A_PACKED) {
    A_start_packed(source);
  } else {
    A_start_reading(source);
  }
}

// Code tiles are small enough to be prefetched a whole step ahead.
const bool A_BYPASSES_SHARED = false, A_HAS_CHECKED_STEPS = false;
void A_prefetch_fragments(uint k_index) {}

void A_prefetch() {
  if (A_PACKED) {
    A_read_headers();
    A_prefetch_code_tiles();
  } else {
    A_read_sub_blocks();
  }
}

void A_load_checked() { A_prefetch(); }

void A_store_shared(uint stage, bool scales_rows) {
  if (A_PACKED) {
    A_store_shared_scales(stage, scales_rows);
    return;
  }
  UNROLLED(i, A_SUB_BLOCKS) {
    uvec2 place = A_sub_block_place(i);
    if (A_owns_sub_block(i))
      dequantize_to_shared(i, A_stage_start(stage) + place.x * A_STRIDE + 4u * place.y, scales_rows);
  }
}

A_Fragment A_fragment(uint stage, uint row, uint k_index) {
  if (A_PACKED) return A_packed_fragment(stage, row, k_index);
  return A_staged_fragment(stage, A_grid_index() * FRAGMENTS_M + row, grid_k() * FRAGMENTS_K + k_index);
}
