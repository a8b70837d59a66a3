// Stages one dense MMA operand in shared memory, converting it to the MMA's element type. The includer
// defines SIDE(ROWS), what shared_fragments.glsl needs, and with MMA_F16, SIDE(FIRST_ROW_WORD).
#include "gemm/load/shared_fragments.glsl"

#include "gemm/load/converted_runs.glsl"

void SIDE(store_shared)(uint stage, bool scales_rows) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
#ifdef HAS_CODEBOOK
    if (PERMUTES_K && SIDE(K_MAJOR)) {
      uvec4 words = SIDE(converted_run)(i, scales_rows);
      STORE_PERMUTED(shared_memory, SIDE(stage_start)(stage) + place.x * SIDE(STRIDE), place.y, words);
      continue;
    }
    if (PERMUTES_K) place.x = permuted_k(place.x);
#endif
    shared_memory[SIDE(stage_start)(stage) + place.x * SIDE(STRIDE) + place.y] =
        SIDE(converted_run)(i, scales_rows);
  }
}
