// Takes the keys and values of a step from memory, through registers, to shared memory as 16-bit floats.
//
// The usual route checks almost nothing. A step is staged again with care if the cache is not aligned, if a
// quantized row is too large for f16, or if a value is not finite: the matrix units would multiply a hidden
// one by zero. Care changes no bit for the other rows.

// In 16-byte words. An odd stride avoids bank conflicts.
const uint KEY_OCTETS = KEY_FRAGMENTS * MMA_K / 8u, VALUE_OCTETS = VALUE_GROUPS * SUM_FRAGMENTS * MMA_N / 8u;
const uint KEY_STRIDE = KEY_OCTETS | 1u, VALUE_STRIDE = VALUE_OCTETS | 1u;
const uint KEY_START = 0u, VALUE_START = STEP * KEY_STRIDE;
// The queries pass through here too, at least a fragment of each row at a time.
const uint STAGED_WORDS = GREATER(VALUE_START + STEP * VALUE_STRIDE, ROWS*(MMA_K / 8u + 1u));
shared uvec4 staged[STAGED_WORDS];

const uint KEY_INDEX = 0u, VALUE_INDEX = 1u;
shared uint irregular_steps[2];    // The last of each side that was found to need care.
shared uint row_flags[2u * STEP];  // Of each side, in a step that is staged with care.
#include "attention/halves.glsl"

uint flags_of_elements(uvec4 words) { return non_finite_bits(words, MMA_TYPE) != 0u ? IS_NOT_FINITE : 0u; }

#define SIDE(name) KEY_##name
#include "attention/matrix/stage_side.glsl"
#undef SIDE
#define SIDE(name) VALUE_##name
#include "attention/matrix/stage_side.glsl"
#undef SIDE

void prefetch(uint step) {
  KEY_prefetch(step);
  VALUE_prefetch(step);
}

// Only a mixed step needs this, as all rows see all of a clear one. A key may be anything: it reaches only
// its own scores, which the mask replaces.
bool has_non_finite_values(uint step) {
  uint flags = 0u;
  UNROLLED(i, VALUE_LOADS) {
    uint place = min(i * THREADS + THREAD, VALUE_PLACES - 1u);
    flags |=
        flags_of_elements(staged[VALUE_START + place / VALUE_PIECES * VALUE_STRIDE + place % VALUE_PIECES]);
  }
  if (flags != 0u) irregular_steps[VALUE_INDEX] = step;
  barrier();
  return irregular_steps[VALUE_INDEX] == step;
}

// A column for each key or value from `first` on, in a step that was staged with care. It is 1 unless that
// row was divided.
Accumulator factor_fragment(uint first, float if_divided) {
  sync_lanes();
  FOR_OWN(quad, MMA_N / 4u) {
    vec4 factors;
    UNROLLED(i, 4u) factors[i] = (row_flags[first + 4u * quad + i] & IS_LARGE) != 0u ? if_divided : 1.0;
    OWN_SCRATCH(quad) = floatBitsToUint(factors);
  }
  return load_scratch();
}
