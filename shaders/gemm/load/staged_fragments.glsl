// Stages one dense MMA operand in shared memory, converting it to the MMA's element type. The includer
// defines SIDE(ROWS), what shared_fragments.glsl needs, and with MMA_F16, SIDE(FIRST_ROW_WORD).
#include "gemm/load/shared_fragments.glsl"

const uint SIDE(RUN_LENGTH) = MMA_RUN_LENGTH;
#include "gemm/load/workgroup_reader.glsl"

#ifdef MMA_F16
const float SIDE(AMAX_FACTOR) = 1.0;
#include "gemm/load/row_slots.glsl"

#include "gemm/load/amax_tracking.glsl"
#endif

uvec4 SIDE(converted_run)(uint i, bool scales_rows) {
  Run run = SIDE(runs)[i];
  uvec4 words = uvec4(run.word[0], run.word[1], run.word[2], run.word[3]);
#ifndef MMA_INT8
  if (SIDE(TYPE) != MMA_TYPE) {
    UNROLLED(word, 4u) {
      vec2 pair = SIDE(TYPE) == TYPE_F32
                      ? uintBitsToFloat(uvec2(run.word[2u * word], run.word[2u * word + 1u]))
                      : widen_pair(run.word[word], OTHER_HALF_TYPE);
#ifdef MMA_F16
      UNROLLED(e, 2u) {
        uint slot = SIDE(slot)(i, 2u * word + e);
        SIDE(track_amax)(slot, pair[e]);
        if (scales_rows) pair[e] *= SIDE(row_scale)(slot);
      }
#endif
      words[word] = round_to_mma_type(pair);
    }
  }
#endif
  return words;
}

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
