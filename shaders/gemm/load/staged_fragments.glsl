// Reads one dense operand of a matrix unit into the arena, converting it to the unit's type.
// The includer defines SIDE(ROWS), what arena_fragments.glsl needs, and for f16 units SIDE(FIRST_ROW_WORD).
#include "gemm/load/arena_fragments.glsl"

const uint SIDE(RUN_LENGTH) = UNIT_RUN_LENGTH;
#include "gemm/load/shared_reader.glsl"

#ifdef UNIT_F16
const float SIDE(REACH) = 1.0;
#include "gemm/load/run_slots.glsl"

#include "gemm/load/row_tops.glsl"
#endif

uvec4 SIDE(unit_run)(uint i, bool scales_rows) {
  Run run = SIDE(runs)[i];
  uvec4 words = uvec4(run.word[0], run.word[1], run.word[2], run.word[3]);
#ifndef UNIT_INT8
  if (SIDE(TYPE) != UNIT_TYPE) {
    UNROLLED(word, 4u) {
      vec2 pair = SIDE(TYPE) == TYPE_F32
                      ? uintBitsToFloat(uvec2(run.word[2u * word], run.word[2u * word + 1u]))
                      : widen_pair(run.word[word], OTHER_HALF_TYPE);
#ifdef UNIT_F16
      UNROLLED(e, 2u) {
        uint slot = SIDE(slot)(i, 2u * word + e);
        SIDE(watch)(slot, pair[e]);
        if (scales_rows) pair[e] *= SIDE(row_scale)(slot);
      }
#endif
      words[word] = round_to_unit(pair);
    }
  }
#endif
  return words;
}

void SIDE(publish)(uint copy, bool scales_rows) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
    arena[SIDE(copy_start)(copy) + place.x * SIDE(PITCH) + place.y] = SIDE(unit_run)(i, scales_rows);
  }
}
