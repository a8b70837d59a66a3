// Reads one dense operand in runs that make 16 bytes of the MMA's element type, and converts them to it. The
// includer defines SIDE(name), SIDE(ROWS), and with MMA_F16, SIDE(FIRST_ROW_WORD).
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
