#version 460
// For each token, the weighted sum of its experts' results, perhaps added to a residual. All is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/mix_experts.h"
#include "parts/arithmetic.glsl"
#include "parts/runs.glsl"

vec4 quad_of(Address array, uint quad) { return load_run(advance(array, 16u * quad), TYPE_F32, 4u); }

void main() {
  FOR_EACH_ITEM(item) {
    uint quad = item * THREADS + THREAD;
    if (quad >= quad_count) continue;
    uint token = quad / row_quads, column = quad % row_quads;
    vec4 rows[EXPERTS], sum = vec4(0.0);
    float shares[EXPERTS];
    UNROLLED(expert, EXPERTS) {
      rows[expert] = quad_of(results, (token * EXPERTS + expert) * row_quads + column);
      shares[expert] = load_float(weights, token * EXPERTS + expert);
    }
    UNROLLED(expert, EXPERTS) sum = sum_of(sum, product_of(rows[expert], vec4(shares[expert])));
    if (HAS_RESIDUAL != 0u) sum = sum_of(sum, quad_of(residual, quad));
    store_run(advance(target, 16u * quad), as_stored(sum), TYPE_F32, 4u);
  }
  leave_mark(work.marks);
}
