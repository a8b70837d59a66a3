// One operand of the vector kernel: each invocation reads its own block of SIDE(REPEAT) rows by UNIT_K.
// The includer defines SIDE(name), SIDE(ROWS), SIDE(REPEAT), SIDE(worker)() and worker_k().

const uint SIDE(RUN_LENGTH) = SIDE(K_MAJOR) ? UNIT_K : SIDE(REPEAT);
const uint SIDE(RUNS) = SIDE(K_MAJOR) ? SIDE(REPEAT) : UNIT_K;

uvec2 SIDE(place)(uint i) {
  return SIDE(K_MAJOR) ? uvec2(SIDE(worker)() * SIDE(REPEAT) + i, worker_k())
                       : uvec2(worker_k() * UNIT_K + i, SIDE(worker)());
}

#include "load/tile_reader.glsl"

Sum SIDE(element)(uint stage, uint row, uint depth) {
  return run_element(SIDE(runs)[stage * SIDE(RUNS) + (SIDE(K_MAJOR) ? row : depth)], SIDE(K_MAJOR) ? depth : row,
                     SIDE(TYPE));
}
