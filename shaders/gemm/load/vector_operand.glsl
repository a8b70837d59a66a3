// Loads one dense operand of the `vector` family: each invocation reads its own SIDE(FRAGMENTS) rows by
// MMA_K. The includer defines SIDE(name), SIDE(ROWS), SIDE(FRAGMENTS), SIDE(grid_index)() and grid_k().

const uint SIDE(RUN_LENGTH) = SIDE(K_MAJOR) ? LESSER(MMA_K, 32u / TYPE_BYTES(SIDE(TYPE))) : SIDE(FRAGMENTS);
const uint SIDE(ROW_RUNS) = SIDE(K_MAJOR) ? MMA_K / SIDE(RUN_LENGTH) : 1u;
const uint SIDE(RUNS) = SIDE(K_MAJOR) ? SIDE(FRAGMENTS) * SIDE(ROW_RUNS) : MMA_K;

uvec2 SIDE(place)(uint i) {
  if (!SIDE(K_MAJOR)) return uvec2(grid_k() * MMA_K + i, SIDE(grid_index)());
  return uvec2(SIDE(grid_index)() * SIDE(FRAGMENTS) + i / SIDE(ROW_RUNS),
               grid_k() * SIDE(ROW_RUNS) + i % SIDE(ROW_RUNS));
}

#include "gemm/load/tile_reader.glsl"

// Four elements of one row that are consecutive along K.
Accum4 SIDE(quad)(uint stage, uint row, uint quad) {
  Accum4 values;
  UNROLLED(e, 4u) {
    uint k = 4u * quad + e;
    uint run = SIDE(K_MAJOR) ? row * SIDE(ROW_RUNS) + k / SIDE(RUN_LENGTH) : k;
    values[e] = run_element(SIDE(runs)[run], SIDE(K_MAJOR) ? k % SIDE(RUN_LENGTH) : row, SIDE(TYPE));
  }
  return values;
}
