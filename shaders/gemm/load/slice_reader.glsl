// A tile reader that gives each invocation whole slices of 32 elements of a row.
// The includer defines SIDE(name) and SIDE(ROWS).
#include "gemm/load/dealt_slices.glsl"

const uint SIDE(RUN_LENGTH) = SIDE(K_MAJOR) ? 32u / TYPE_BYTES(SIDE(TYPE)) : 1u;
const uint SIDE(SLICE_RUNS) = 32u / SIDE(RUN_LENGTH);
const uint SIDE(RUNS) = SIDE(SLICES) * SIDE(SLICE_RUNS);

uvec2 SIDE(place)(uint i) {
  uvec2 slice = SIDE(slice_place)(i / SIDE(SLICE_RUNS));
  uint run = slice.y * SIDE(SLICE_RUNS) + i % SIDE(SLICE_RUNS);
  return SIDE(K_MAJOR) ? uvec2(slice.x, run) : uvec2(run, slice.x);
}

#include "gemm/load/tile_reader.glsl"

Sum SIDE(slice_element)(uint slice, uint index) {
  return run_element(SIDE(runs)[slice * SIDE(SLICE_RUNS) + index / SIDE(RUN_LENGTH)],
                     index % SIDE(RUN_LENGTH), SIDE(TYPE));
}
