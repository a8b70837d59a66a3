// A tile_reader.glsl that spreads runs over the whole workgroup in memory order, so that loads coalesce on
// their way to shared memory. The includer defines SIDE(name), SIDE(ROWS) and SIDE(RUN_LENGTH).

const uint SIDE(LINES) = SIDE(K_MAJOR) ? SIDE(ROWS) : TILE_K;
const uint SIDE(LINE_RUNS) = DIVIDE_UP(SIDE(K_MAJOR) ? TILE_K : SIDE(ROWS), SIDE(RUN_LENGTH));
const uint SIDE(TILE_RUNS) = SIDE(LINES) * SIDE(LINE_RUNS);
const uint SIDE(RUNS) = DIVIDE_UP(SIDE(TILE_RUNS), THREADS);

// An invocation that is left without a run reads the last one again, and drops it.
bool SIDE(owns_run)(uint i) {
  return (i + 1u) * THREADS <= SIDE(TILE_RUNS) || i * THREADS + THREAD < SIDE(TILE_RUNS);
}

uvec2 SIDE(place)(uint i) {
  if (!SIDE(owns_run)(i)) return uvec2(SIDE(LINES) - 1u, SIDE(LINE_RUNS) - 1u);
  // This form shows the compiler that an invocation's runs are a constant distance apart.
  if (THREADS % SIDE(LINE_RUNS) == 0u) {
    return uvec2(THREAD / SIDE(LINE_RUNS) + i * (THREADS / SIDE(LINE_RUNS)), THREAD % SIDE(LINE_RUNS));
  }
  uint run = i * THREADS + THREAD;
  return uvec2(run / SIDE(LINE_RUNS), run % SIDE(LINE_RUNS));
}

#include "gemm/load/tile_reader.glsl"
