#version 460
// The fast Walsh-Hadamard transform of rows that lie without gaps. An invocation holds one quad.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/hadamard.h"
#include "parts/runs.glsl"

// The butterflies take turns with two buffers, so that each needs one barrier.
shared vec4 exchanged[2u * THREADS];

void main() {
  uint turn = 0u;
  FOR_EACH_ITEM(item) {
    uint quad = item * THREADS + THREAD;
    Address from = run_address(source, min(quad, quad_count - 1u), SOURCE_TYPE, 4u);
    precise vec4 x = scale * load_run(from, SOURCE_TYPE, 4u);
    x = vec4(x.x + x.y, x.x - x.y, x.z + x.w, x.z - x.w);
    x = vec4(x.xy + x.zw, x.xy - x.zw);
    for (uint gap = 1u; gap < row_quads; gap *= 2u) {
      turn ^= THREADS;
      exchanged[turn + THREAD] = x;
      barrier();
      x = exchanged[turn + (THREAD ^ gap)] + ((THREAD & gap) == 0u ? x : -x);
    }
    if (quad < quad_count) store_run(run_address(target, quad, TYPE_F32, 4u), x, TYPE_F32, 4u);
  }
  leave_mark(work.marks);
}
