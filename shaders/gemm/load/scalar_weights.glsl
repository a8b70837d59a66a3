// Quantized A in the scalar kernel, decoded to f32 and held in shared memory as [depth][row].
#define SIDE(name) A_##name
#include "gemm/load/dealt_slices.glsl"
#undef SIDE
#include "gemm/load/block_reader.glsl"

const uint A_PITCH = TILE_M / 4u;
shared vec4 A_tile[BUFFERS * TILE_K * A_PITCH];

#ifdef HAS_GUARD
#include "gemm/portable/scalar_weights.glsl"
#else
void A_publish(uint copy) {
  UNROLLED(i, A_SLICES) {
    if (!A_owns_slice(i)) continue;
    uvec2 place = A_slice_place(i);
    UNROLLED(quad, 8u) {
      vec4 weights = slice_weights(A_slices[i], quad);
      uint depth = copy * TILE_K + place.y * SLICE_LENGTH + 4u * quad;
      UNROLLED(e, 4u) A_tile[(depth + e) * A_PITCH + place.x / 4u][place.x % 4u] = weights[e];
    }
  }
}
#endif

vec4 A_quad(uint copy, uint depth, uint quad) { return A_tile[(copy * TILE_K + depth) * A_PITCH + quad]; }
