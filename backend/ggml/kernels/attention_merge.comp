#version 460
// Adds the partial results of attention over the splits of the keys, in their order, and a head's sink.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/attention_merge.h"
#include "parts/mask.glsl"

// Splits that an invocation loads before it waits for any.
const uint IN_FLIGHT = 8u;

void merge(uint quad) {
  uint row = quad / row_quads, column = quad % row_quads;
  Words4 row_partials = Words4(advance(partials, row * splits, 16u * (row_quads + 1u)));
  float peak = LOWEST, total = 0.0;
  if (sinks != ABSENT) {
    peak = load_float(sinks, row % heads);
    total = 1.0;
  }
  vec4 sum = vec4(0.0);
  for (uint first = 0u; first < splits; first += IN_FLIGHT) {
    vec4 partial_sums[IN_FLIGHT];
    vec2 summaries[IN_FLIGHT];
    float old_peak = peak;
    UNROLLED(i, IN_FLIGHT) {
      uint partial = min(first + i, splits - 1u) * (row_quads + 1u);
      partial_sums[i] = uintBitsToFloat(row_partials.at[partial + column]);
      summaries[i] = uintBitsToFloat(row_partials.at[partial + row_quads].xy);
      peak = max(peak, summaries[i].x);
    }
    float decay = weight_of(old_peak, peak);
    sum *= decay;
    total *= decay;
    UNROLLED(i, IN_FLIGHT) {
      float weight = first + i < splits ? weight_of(summaries[i].x, peak) : 0.0;
      sum += weight * partial_sums[i];
      total += weight * summaries[i].y;
    }
  }
  Words4(advance(target, 16u * quad)).at[0] = floatBitsToUint(total == 0.0 ? vec4(0.0) : sum / total);
}

void main() {
  FOR_EACH_ITEM(item) {
    uint quad = item * THREADS + THREAD;
    if (quad < quad_count) merge(quad);
  }
  leave_mark(work.marks);
}
