// One operand of the scalar kernel, widened and held in shared memory as [depth][row].
// The includer defines SIDE(name) and SIDE(ROWS).

const uint SIDE(RUN_LENGTH) = 4u;
#include "load/shared_reader.glsl"

// The spare group of four spreads a transposing store over the banks.
const uint SIDE(PITCH) = SIDE(ROWS) / 4u + (SIDE(K_MAJOR) ? 1u : 0u);
shared Sum4 SIDE(tile)[BUFFERS * TILE_K * SIDE(PITCH)];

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
      UNROLLED(e, 4u) {
        SIDE(tile)[(copy * TILE_K + place.y * 4u + e) * SIDE(PITCH) + place.x / 4u][place.x % 4u] = values[e];
      }
    } else {
      SIDE(tile)[(copy * TILE_K + place.x) * SIDE(PITCH) + place.y] = values;
    }
  }
}

Sum4 SIDE(quad)(uint copy, uint depth, uint quad) {
  return SIDE(tile)[(copy * TILE_K + depth) * SIDE(PITCH) + quad];
}
