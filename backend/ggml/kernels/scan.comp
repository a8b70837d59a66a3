#version 460
// The recurrences of Mamba, gated linear attention and RWKV. Except in RWKV7, a row's parts need nothing from
// each other, so a whole chunk runs between two barriers.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/recurrence.h"
#include "parts/recurrence.glsl"

shared float removals[KIND == RWKV7 ? CHUNK * THREADS : 1u];

// s . a
float removal_for(uint token) {
  vec4 sum = vec4(0.0);
  UNROLLED(own, OWN)
    sum = fma(state[own], STAGED(LESSER(FIRST_EXTRA, VECTORS - 1u), token, PART + own * PARTS), sum);
  removals[token * THREADS + THREAD] = total_of(sum);
  barrier();
  float total = 0.0;
  UNROLLED(part, PARTS) total += removals[token * THREADS + ROW * PARTS + part];
  return total;
}

void advance_state(uint first_token) {
  // Mamba's A, or RWKV6's u.
  vec4 constants[OWN];
  if (KIND == MAMBA ? DECAYS_BY_COLUMN != 0u : KIND == RWKV6) {
    Address row = advance(first_extra, head_of(state_row(ROW)) * 16u * QUADS);
    UNROLLED(own, OWN) constants[own] = quad_at(row, min(PART + own * PARTS, QUADS - 1u));
  }
  UNROLLED(token, CHUNK) {
    vec3 own_inputs = row_inputs[token * ROWS + ROW].xyz;
    float removal = 0.0;
    if (KIND == RWKV7) removal = removal_for(token);
    vec4 sum = vec4(0.0);
    UNROLLED(own, OWN) {
      uint quad = PART + own * PARTS;
      vec4 decay = vec4(own_inputs.y), added = STAGED(KEYS, token, quad) * own_inputs.x;
      if (VECTORS > GATES) {
        decay = STAGED(LESSER(GATES, VECTORS - 1u), token, quad);
      } else if (DECAYS_BY_COLUMN != 0u) {
        decay = exp(constants[own] * own_inputs.z);
      }
      if (KIND == RWKV7) added = fma(STAGED(VECTORS - 1u, token, quad), vec4(removal), added);
      vec4 next = fma(state[own], decay, added);
      sum = fma(KIND == RWKV6 ? fma(added, constants[own], state[own]) : next, STAGED(QUERIES, token, quad),
                sum);
      state[own] = next;
    }
    outputs[token * THREADS + THREAD] = total_of(sum);
  }
  barrier();
  for (uint index = THREAD; index < CHUNK * ROWS; index += THREADS) {
    float total = 0.0;
    UNROLLED(part, PARTS) total += outputs[index * PARTS + part];
    store_output(first_token + index / ROWS, index % ROWS, total);
  }
}
