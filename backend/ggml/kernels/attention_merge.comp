#version 460
// Adds the partial results of attention over parts of the keys, in their order, and a head's sink.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "parts/mask.glsl"

// Parts that an invocation loads before it waits for any.
const uint IN_FLIGHT = 8u;

layout(push_constant) uniform Arguments {
  Work work;
  Address partials, sinks, target;
  uint row_quads, quad_count, heads, parts;
};

void merge(uint quad) {
  uint row = quad / row_quads, column = quad % row_quads;
  Words4 records = Words4(advance(partials, row * parts, 16u * (row_quads + 1u)));
  float peak = LOWEST, total = 0.0;
  if (sinks != ABSENT) {
    peak = load_float(sinks, row % heads);
    total = 1.0;
  }
  vec4 sum = vec4(0.0);
  for (uint first = 0u; first < parts; first += IN_FLIGHT) {
    vec4 sums[IN_FLIGHT];
    vec2 summaries[IN_FLIGHT];
    float old_peak = peak;
    UNROLLED(i, IN_FLIGHT) {
      uint record = min(first + i, parts - 1u) * (row_quads + 1u);
      sums[i] = uintBitsToFloat(records.at[record + column]);
      summaries[i] = uintBitsToFloat(records.at[record + row_quads].xy);
      peak = max(peak, summaries[i].x);
    }
    float decay = weight_of(old_peak, peak);
    sum *= decay;
    total *= decay;
    UNROLLED(i, IN_FLIGHT) {
      float weight = first + i < parts ? weight_of(summaries[i].x, peak) : 0.0;
      sum += weight * sums[i];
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
