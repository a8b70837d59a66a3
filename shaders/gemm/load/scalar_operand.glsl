// Loads one dense operand of the `scalar` family, widens it and stores it to shared memory as [k][row]. The
// includer defines SIDE(name) and SIDE(ROWS).

const uint SIDE(RUN_LENGTH) = 4u;
#include "gemm/load/workgroup_reader.glsl"

// 32 invocations of a transposing store hold 32 / LINE_RUNS rows at LINE_RUNS values of k, each four apart. A
// gap of that many words after every fourth k puts them in 32 different banks.
const uint SIDE(GAP_QUADS) = SIDE(K_MAJOR) ? LESSER(GREATER(8u / SIDE(LINE_RUNS), 1u), 4u) : 0u;
const uint SIDE(STAGE_QUADS) = TILE_K * (SIDE(ROWS) / 4u + (SIDE(K_MAJOR) ? 1u : 0u));
shared Accum4 SIDE(tile)[STAGES * SIDE(STAGE_QUADS)];

uint SIDE(k_start)(uint stage, uint k) {
  return stage * SIDE(STAGE_QUADS) + k * (SIDE(ROWS) / 4u) + k / 4u * SIDE(GAP_QUADS);
}

void SIDE(store_shared)(uint stage) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
#ifdef HAS_GUARD
    Accum4 values = guarded_quad(SIDE(range), SIDE(runs)[i], SIDE(TYPE));
#else
    Accum4 values;
    UNROLLED(e, 4u) values[e] = run_element(SIDE(runs)[i], e, SIDE(TYPE));
#endif
    if (SIDE(K_MAJOR)) {
      uint first = SIDE(k_start)(stage, 0u) + place.y * (SIDE(ROWS) + SIDE(GAP_QUADS)) + place.x / 4u;
      UNROLLED(e, 4u) SIDE(tile)[first + e * (SIDE(ROWS) / 4u)][place.x % 4u] = values[e];
    } else {
      SIDE(tile)[SIDE(k_start)(stage, place.x) + place.y] = values;
    }
  }
}

Accum4 SIDE(quad)(uint stage, uint k, uint quad) { return SIDE(tile)[SIDE(k_start)(stage, k) + quad]; }
