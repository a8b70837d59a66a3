// Loads quantized A in the `scalar` family, dequantizes it to f32 and stores it to shared memory as [k][row].
#define SIDE(name) A_##name
#include "gemm/load/sub_block_map.glsl"
#undef SIDE
#include "gemm/load/weight_reader.glsl"

const uint A_STRIDE = TILE_M / 4u;
shared vec4 A_tile[STAGES * TILE_K * A_STRIDE];

#ifdef HAS_GUARD
#include "gemm/portable/scalar_weights.glsl"
#else
void A_store_shared(uint stage) {
  UNROLLED(i, A_SUB_BLOCKS) {
    if (!A_owns_sub_block(i)) continue;
    uvec2 place = A_sub_block_place(i);
    UNROLLED(quad, 8u) {
      vec4 weights = dequantize_quad(A_sub_blocks[i], quad);
      uint k = stage * TILE_K + place.y * SUB_BLOCK_LENGTH + 4u * quad;
      UNROLLED(e, 4u) A_tile[(k + e) * A_STRIDE + place.x / 4u][place.x % 4u] = weights[e];
    }
  }
}
#endif

vec4 A_quad(uint stage, uint k, uint quad) { return A_tile[(stage * TILE_K + k) * A_STRIDE + quad]; }
