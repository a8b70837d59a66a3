#version 460
// The second half of the lightning indexer: adds a token's positive products with a key over its heads, each
// with its weight, to the mask. The products are [token][head][key], and the target is [token][key].
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/index_scores.h"
#include "parts/runs.glsl"

const uint ITEM_KEYS = THREADS / PARTS, IN_FLIGHT = 8u;
shared float partials[THREADS];

void main() {
  FOR_EACH_ITEM(item) {
    uint token = item, key = take(token, DIVIDE_UP(keys, ITEM_KEYS)) * ITEM_KEYS + THREAD % ITEM_KEYS;
    Address column = advance(products, 4u * (token * heads * keys + min(key, keys - 1u)));
    Address own_weights = advance(weights, token * weight_stride);
    float sum = 0.0;
    for (uint first = THREAD / ITEM_KEYS; first < heads; first += IN_FLIGHT * PARTS) {
      UNROLLED(i, IN_FLIGHT) {
        uint head = min(first + i * PARTS, heads - 1u);
        float term = max(load_float(column, head * keys), 0.0) * load_float(own_weights, head);
        sum += first + i * PARTS < heads ? term : 0.0;
      }
    }
    partials[THREAD] = sum;
    barrier();
    if (THREAD < ITEM_KEYS && key < keys) {
      UNROLLED(part, PARTS - 1u) sum += partials[THREAD + (part + 1u) * ITEM_KEYS];
      float added = load_run(advance(mask, token * mask_stride + 2u * key), TYPE_F16, 1u).x;
      // A masked cell may hold anything.
      store_float(advance(target, 4u * token * keys), key, added < LOWEST ? added : sum + added);
    }
    barrier();
  }
  leave_mark(work.marks);
}
