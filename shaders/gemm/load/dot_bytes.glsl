// An int8 operand of the dot kernel. The includer defines SIDE(name) and SIDE(ROWS).
#include "gemm/load/dot_tile.glsl"
#include "gemm/load/slice_reader.glsl"

void SIDE(publish)(uint copy) {
  UNROLLED(i, SIDE(SLICES)) {
    if (!SIDE(owns_slice)(i)) continue;
    DotSlice slice;
    UNROLLED(quad, 8u) {
      uint word = 0u;
      if (SIDE(K_MAJOR)) {
        word = SIDE(runs)[i].word[quad];
      } else {
        UNROLLED(e, 4u) word |= uint(SIDE(slice_element)(i, 4u * quad + e) & 0xff) << 8u * e;
      }
      slice.values[quad / 4u][quad % 4u] = word;
    }
    SIDE(store_slice)(copy, SIDE(slice_place)(i), slice);
  }
}
