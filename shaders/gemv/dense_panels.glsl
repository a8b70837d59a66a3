// One step of one panel of packed f16 or bf16 weights, for gemv/matrix.comp. It needs no decoding, and is so
// many bytes that its loads fill the memory's queues without a prefetch.
#define SIDE(name) A_##name
#include "gemm/layouts/packed_fragments.glsl"
#undef SIDE

const bool IS_WHOLE_STEPS = false;
uvec4 pieces[FRAGMENTS_K * A_PIECES];

void prefetch_panel(uint panel, Step step, uint zero) {}

// K past the end is read as the fragment of zeros that ends the weights.
uint take_panel(uint panel, Step step) {
  Address start = A_lane_address(panel_address(panel, step.expert, A_FRAGMENT_BYTES));
  uint stride = DIVIDE_UP(tile.rows, MMA_M) * A_FRAGMENT_BYTES;
  UNROLLED(k_index, FRAGMENTS_K) {
    Address fragment =
        advance(start, min(step.first_k / MMA_K + k_index, DIVIDE_UP(ARGUMENT(K), MMA_K)), stride);
    UNROLLED(piece, A_PIECES) pieces[k_index * A_PIECES + piece] = A_load_piece(fragment, piece * LANES);
  }
  return 0u;
}

vec2 own_scale(Step step, uint group) { return vec2(1.0, 0.0); }

A_Fragment weight_fragment(uint k_index) {
  A_Fragment fragment = A_Fragment(MmaElement(0));
  UNROLLED(piece, A_PIECES) A_set_piece(fragment, piece, pieces[k_index * A_PIECES + piece]);
  return fragment;
}
