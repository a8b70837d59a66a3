// A tile_reader.glsl that gives each invocation whole sub-blocks of 32 elements of a row. The includer
// defines SIDE(name) and SIDE(ROWS).
#include "gemm/load/sub_block_map.glsl"

const uint SIDE(RUN_LENGTH) = SIDE(K_MAJOR) ? 32u / TYPE_BYTES(SIDE(TYPE)) : 1u;
const uint SIDE(SUB_BLOCK_RUNS) = 32u / SIDE(RUN_LENGTH);
const uint SIDE(RUNS) = SIDE(SUB_BLOCKS) * SIDE(SUB_BLOCK_RUNS);

uvec2 SIDE(place)(uint i) {
  uvec2 sub_block = SIDE(sub_block_place)(i / SIDE(SUB_BLOCK_RUNS));
  uint run = sub_block.y * SIDE(SUB_BLOCK_RUNS) + i % SIDE(SUB_BLOCK_RUNS);
  return SIDE(K_MAJOR) ? uvec2(sub_block.x, run) : uvec2(run, sub_block.x);
}

#include "gemm/load/tile_reader.glsl"

Accum SIDE(sub_block_element)(uint sub_block, uint index) {
  return run_element(SIDE(runs)[sub_block * SIDE(SUB_BLOCK_RUNS) + index / SIDE(RUN_LENGTH)],
                     index % SIDE(RUN_LENGTH), SIDE(TYPE));
}
