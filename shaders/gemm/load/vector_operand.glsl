// One operand of the vector kernel: each invocation reads its own block of SIDE(REPEAT) rows by UNIT_K.
// The includer defines SIDE(name), SIDE(ROWS), SIDE(REPEAT), SIDE(worker)() and worker_k().

const uint SIDE(RUN_LENGTH) = SIDE(K_MAJOR) ? LESSER(UNIT_K, 32u / TYPE_BYTES(SIDE(TYPE))) : SIDE(REPEAT);
const uint SIDE(ROW_RUNS) = SIDE(K_MAJOR) ? UNIT_K / SIDE(RUN_LENGTH) : 1u;
const uint SIDE(RUNS) = SIDE(K_MAJOR) ? SIDE(REPEAT) * SIDE(ROW_RUNS) : UNIT_K;

uvec2 SIDE(place)(uint i) {
  if (!SIDE(K_MAJOR)) return uvec2(worker_k() * UNIT_K + i, SIDE(worker)());
  return uvec2(SIDE(worker)() * SIDE(REPEAT) + i / SIDE(ROW_RUNS),
               worker_k() * SIDE(ROW_RUNS) + i % SIDE(ROW_RUNS));
}

#include "gemm/load/tile_reader.glsl"

// Four elements of one row that are consecutive in depth.
Sum4 SIDE(quad)(uint copy, uint row, uint quad) {
  Sum4 values;
  UNROLLED(e, 4u) {
    uint depth = 4u * quad + e;
    uint run = SIDE(K_MAJOR) ? row * SIDE(ROW_RUNS) + depth / SIDE(RUN_LENGTH) : depth;
    values[e] = run_element(SIDE(runs)[run], SIDE(K_MAJOR) ? depth % SIDE(RUN_LENGTH) : row, SIDE(TYPE));
  }
  return values;
}
