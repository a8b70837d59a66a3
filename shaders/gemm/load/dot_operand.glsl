// Loads an i8 operand of the `dot` family into shared memory. The includer defines SIDE(name) and SIDE(ROWS).
#include "gemm/load/dot_shared_tile.glsl"
#include "gemm/load/sub_block_reader.glsl"

void SIDE(store_shared)(uint stage) {
  UNROLLED(i, SIDE(SUB_BLOCKS)) {
    if (!SIDE(owns_sub_block)(i)) continue;
    Int8SubBlock sub_block;
    UNROLLED(quad, 8u) {
      uint word = 0u;
      if (SIDE(K_MAJOR)) {
        word = SIDE(runs)[i].word[quad];
      } else {
        UNROLLED(e, 4u) word |= uint(SIDE(sub_block_element)(i, 4u * quad + e) & 0xff) << (8u * e);
      }
      sub_block.values[quad / 4u][quad % 4u] = word;
    }
    SIDE(store_sub_block)(stage, SIDE(sub_block_place)(i), sub_block);
  }
}
