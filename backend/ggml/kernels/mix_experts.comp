#version 460
// For each token, the weighted sum of its experts' results, perhaps added to a residual. All is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/mix_experts.h"
#include "parts/runs.glsl"

vec4 quad_of(Address array, uint quad) { return load_run(advance(array, 16u * quad), TYPE_F32, 4u); }

void main() {
  FOR_EACH_ITEM(item) {
    uint quad = item * THREADS + THREAD;
    if (quad >= quad_count) continue;
    uint token = quad / row_quads, column = quad % row_quads;
    vec4 sum = vec4(0.0);
    UNROLLED(expert, EXPERTS) {
      uint row = token * EXPERTS + expert;
      sum += quad_of(results, row * row_quads + column) * load_float(weights, row);
    }
    if (HAS_RESIDUAL != 0u) sum += quad_of(residual, quad);
    store_run(advance(target, 16u * quad), sum, TYPE_F32, 4u);
  }
  leave_mark(work.marks);
}
