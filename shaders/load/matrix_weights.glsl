// Quantized A in the matrix kernel: decoded into the arena if it lies as the caller stored it, or into
// registers if it was packed.
#include "load/half_weights.glsl"
#include "load/packed_weights.glsl"

#define SIDE(name) A_##name
#include "load/arena_fragments.glsl"
#include "load/dealt_slices.glsl"
#undef SIDE
#include "load/block_reader.glsl"

const bool A_USES_SHARED = true;

void publish_slice(Slice slice, uint first) {
  UNROLLED(run, 4u) {
    f16vec2 scale = half_scale(slice_scale(slice, 2u * run));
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

void A_read_for_shared(uint stage, bool ragged) {
  if (A_PACKED) {
    A_read_headers(stage);
  } else {
    A_read_step(stage, ragged);
  }
}

void A_write_shared(uint stage, uint copy) {
  if (A_PACKED) {
    A_publish_scales(stage, copy);
    return;
  }
  UNROLLED(i, A_SLICES) {
    uvec2 place = A_slice_place(i);
    if (A_owns_slice(i)) publish_slice(A_slices[stage * A_SLICES + i], A_copy_start(copy) + place.x * A_PITCH + 4u * place.y);
  }
}

A_Fragment A_fragment(uint stage, uint copy, uint row, uint depth) {
  if (A_PACKED) return A_packed_fragment(stage, copy, row, depth);
  return A_staged_fragment(copy, A_worker() * REPEAT_M + row, worker_k() * REPEAT_K + depth);
}
