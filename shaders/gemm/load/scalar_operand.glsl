// One operand of the scalar kernel, widened and held in shared memory as [depth][row].
// The includer defines SIDE(name) and SIDE(ROWS).

const uint SIDE(RUN_LENGTH) = 4u;
#include "gemm/load/shared_reader.glsl"

// 32 invocations of a transposing store hold 32 / LINE_RUNS rows at LINE_RUNS depths, each four apart. A gap
// of that many words after every fourth depth puts them in 32 different banks.
const uint SIDE(GAP_QUADS) = SIDE(K_MAJOR) ? LESSER(GREATER(8u / SIDE(LINE_RUNS), 1u), 4u) : 0u;
const uint SIDE(COPY_QUADS) = TILE_K * (SIDE(ROWS) / 4u + (SIDE(K_MAJOR) ? 1u : 0u));
shared Sum4 SIDE(tile)[BUFFERS * SIDE(COPY_QUADS)];

uint SIDE(depth_start)(uint copy, uint depth) {
  return copy * SIDE(COPY_QUADS) + depth * (SIDE(ROWS) / 4u) + depth / 4u * SIDE(GAP_QUADS);
}

void SIDE(publish)(uint copy) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
#ifdef HAS_GUARD
    Sum4 values = watched_quad(SIDE(range), SIDE(runs)[i], SIDE(TYPE));
#else
    Sum4 values;
    UNROLLED(e, 4u) values[e] = run_element(SIDE(runs)[i], e, SIDE(TYPE));
#endif
    if (SIDE(K_MAJOR)) {
      uint first = SIDE(depth_start)(copy, 0u) + place.y * (SIDE(ROWS) + SIDE(GAP_QUADS)) + place.x / 4u;
      UNROLLED(e, 4u) SIDE(tile)[first + e * (SIDE(ROWS) / 4u)][place.x % 4u] = values[e];
    } else {
      SIDE(tile)[SIDE(depth_start)(copy, place.x) + place.y] = values;
    }
  }
}

Sum4 SIDE(quad)(uint copy, uint depth, uint quad) {
  return SIDE(tile)[SIDE(depth_start)(copy, depth) + quad];
}
