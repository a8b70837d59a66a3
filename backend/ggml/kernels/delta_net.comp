#version 460
// The gated delta rule, in its chunked form. Each token t adds k_t u_t to a row s, where the correction u_t
// depends on all the tokens before it. Within a chunk, with products that include the decays in between:
//   u_t = beta_t (v_t - s . k_t - sum over r < t of (k_r . k_t) u_r)
//   o_t = s . q_t + sum over r <= t of (k_r . q_t) u_r
// So the row's parts exchange their sums once for a chunk, and not for each token. All is f32.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/recurrence.h"
#include "parts/recurrence.glsl"

// A pair of tokens (r, t) has k_r . q_t if r <= t, and otherwise k_t . k_r. A few invocations share each.
const uint PAIRS = CHUNK * CHUNK, SPLITS = GREATER(LESSER(THREADS / PAIRS, 2u), 1u);
shared float pair_products[PAIRS * SPLITS], recalled[CHUNK * THREADS];

vec4 column_decay(uint token, uint quad) { return STAGED(VECTORS - 1u, token, quad); }

void multiply_pairs() {
  for (uint index = THREAD; index < PAIRS * SPLITS; index += THREADS) {
    uvec3 at = row_coordinates(index, SPLITS, CHUNK);
    uint earlier = min(at.y, at.z), later = max(at.y, at.z), vector = at.y <= at.z ? QUERIES : KEYS;
    vec4 sum = vec4(0.0);
    UNROLLED(turn, DIVIDE_UP(PADDED, SPLITS)) {
      uint quad = at.x * DIVIDE_UP(PADDED, SPLITS) + turn;
      if (PADDED % SPLITS != 0u && quad >= PADDED) continue;
      vec4 key = STAGED(KEYS, earlier, quad);
      if (DECAYS_BY_COLUMN != 0u) {
        for (uint token = earlier + 1u; token <= later; ++token) key *= column_decay(token, quad);
      }
      sum = fma(key, STAGED(vector, later, quad), sum);
    }
    float product = total_of(sum);
    if (DECAYS_BY_COLUMN == 0u) {
      UNROLLED(token, CHUNK) product *= token > earlier && token <= later ? row_inputs[token * ROWS].y : 1.0;
    }
    pair_products[index] = product;
  }
}

float product_of(uint first, uint second) {
  float total = 0.0;
  UNROLLED(split, SPLITS) total += pair_products[(second * CHUNK + first) * SPLITS + split];
  return total;
}

// A decay that is a number is applied to the sums, later.
void read_state() {
  vec4 decayed[OWN];
  UNROLLED(own, OWN) decayed[own] = state[own];
  UNROLLED(token, CHUNK) {
    vec4 by_key = vec4(0.0), by_query = vec4(0.0);
    UNROLLED(own, OWN) {
      uint quad = PART + own * PARTS;
      if (DECAYS_BY_COLUMN != 0u) decayed[own] *= column_decay(token, quad);
      by_key = fma(decayed[own], STAGED(KEYS, token, quad), by_key);
      by_query = fma(decayed[own], STAGED(QUERIES, token, quad), by_query);
    }
    recalled[token * THREADS + THREAD] = total_of(by_key);
    outputs[token * THREADS + THREAD] = total_of(by_query);
  }
}

void advance_state(uint first_token) {
  read_state();
  multiply_pairs();
  barrier();

  float corrections[CHUNK], decays[CHUNK], decay = 1.0;
  UNROLLED(token, CHUNK) {
    vec3 own_inputs = row_inputs[token * ROWS + ROW].xyz;
    decays[token] = own_inputs.y;
    decay *= own_inputs.y;
    float known = 0.0;
    UNROLLED(part, PARTS) known += recalled[token * THREADS + ROW * PARTS + part];
    known *= decay;
    UNROLLED(earlier, CHUNK) {
      if (earlier < token) known = fma(product_of(token, earlier), corrections[earlier], known);
    }
    corrections[token] = own_inputs.z * (own_inputs.x - known);
  }

  // The row's parts take turns with the tokens.
  UNROLLED(turn, DIVIDE_UP(CHUNK, PARTS)) {
    uint token = turn * PARTS + PART;
    if (token >= CHUNK) continue;
    float result = 0.0;
    UNROLLED(part, PARTS) result += outputs[token * THREADS + ROW * PARTS + part];
    UNROLLED(earlier, CHUNK) result *= earlier <= token ? decays[earlier] : 1.0;
    UNROLLED(earlier, CHUNK)
      result += earlier <= token ? product_of(earlier, token) * corrections[earlier] : 0.0;
    store_output(first_token + token, ROW, result);
  }

  float remaining = 1.0;
  UNROLLED(back, CHUNK) {
    corrections[CHUNK - 1u - back] *= remaining;
    remaining *= decays[CHUNK - 1u - back];
  }
  UNROLLED(own, OWN) {
    uint quad = PART + own * PARTS;
    state[own] *= remaining;
    UNROLLED(token, CHUNK) {
      if (DECAYS_BY_COLUMN != 0u) state[own] *= column_decay(token, quad);
      state[own] = fma(STAGED(KEYS, token, quad), vec4(corrections[token]), state[own]);
    }
  }
}
