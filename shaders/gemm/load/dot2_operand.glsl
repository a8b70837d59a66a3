// Loads one dense operand of the `dot2` family, rounds it to f16 and stores it to shared memory as
// [pair along K][row]. The includer defines SIDE(name), SIDE(ROWS) and SIDE(FIRST_ROW_WORD).
#include "gemm/load/converted_runs.glsl"

// As in scalar_operand.glsl, a gap after every fourth pair spreads a transposing store over the banks.
const uint SIDE(GAP_QUADS) = SIDE(K_MAJOR) ? LESSER(GREATER(8u / SIDE(LINE_RUNS), 1u), 4u) : 0u;
const uint SIDE(STAGE_QUADS) = TILE_K / 2u * (SIDE(ROWS) / 4u + (SIDE(K_MAJOR) ? 1u : 0u));
// Unless K_MAJOR, a quad holds its four rows at the first k, and then at the second.
shared uvec4 SIDE(tile)[STAGES * SIDE(STAGE_QUADS)];

uint SIDE(pair_start)(uint stage, uint pair) {
  return stage * SIDE(STAGE_QUADS) + pair * (SIDE(ROWS) / 4u) + pair / 4u * SIDE(GAP_QUADS);
}

void SIDE(store_shared)(uint stage, bool scales_rows) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
    uvec4 words = SIDE(converted_run)(i, scales_rows);
    if (SIDE(K_MAJOR)) {
      uint first = SIDE(pair_start)(stage, 0u) + place.y * (SIDE(ROWS) + SIDE(GAP_QUADS)) + place.x / 4u;
      UNROLLED(e, 4u) SIDE(tile)[first + e * (SIDE(ROWS) / 4u)][place.x % 4u] = words[e];
    } else {
      uint first = SIDE(pair_start)(stage, place.x / 2u) + 2u * place.y;
      UNROLLED(e, 4u) SIDE(tile)[first + e / 2u][place.x % 2u * 2u + e % 2u] = words[e];
    }
  }
}

// A word for each of four rows.
uvec4 SIDE(pairs)(uint stage, uint pair, uint quad) {
  uvec4 words = SIDE(tile)[SIDE(pair_start)(stage, pair) + quad];
  return SIDE(K_MAJOR) ? words : uvec4(zip_halves(words.x, words.z), zip_halves(words.y, words.w));
}
