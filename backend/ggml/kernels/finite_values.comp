#version 460
// Copies attention's transposed values with zeros in place of infinities and NaN, and flags the cells that
// held any. A cell is a column. An item is a few runs of cells, in all rows of one head.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/finite_values.h"
#include "parts/runs.glsl"

const uint SHARERS = THREADS / ITEM_RUNS;
// Rows that an invocation loads before it waits for any.
const uint IN_FLIGHT = 8u;

shared uvec4 sharers_flags[THREADS];

uvec4 copy_rows(uint run, uint head, uint batch) {
  uvec4 found = uvec4(0u);
  for (uint first = THREAD / ITEM_RUNS; first < extent.y; first += IN_FLIGHT * SHARERS) {
    vec4 values[IN_FLIGHT];
    UNROLLED(i, IN_FLIGHT) {
      Address row = row_address(source, uvec3(min(first + i * SHARERS, extent.y - 1u), head, batch));
      values[i] = load_run(advance(row, run * run_stride), TYPE, WIDTH);
    }
    UNROLLED(i, IN_FLIGHT) {
      bvec4 is_non_finite = equal(floatBitsToUint(values[i]) & 0x7f800000u, uvec4(0x7f800000u));
      found |= uvec4(is_non_finite);
      uint row = first + i * SHARERS;
      Address place = run_address(row_address(target, uvec3(row, head, batch)), run, TYPE, WIDTH);
      if (row < extent.y) store_run(place, mix(values[i], vec4(0.0), is_non_finite), TYPE, WIDTH);
    }
  }
  return found;
}

void main() {
  FOR_EACH_ITEM(item) {
    uvec3 at = row_coordinates(item, DIVIDE_UP(extent.x, ITEM_RUNS), extent.z);
    uint run = at.x * ITEM_RUNS + THREAD % ITEM_RUNS;
    uvec4 found = uvec4(0u);
    if (run < extent.x) found = copy_rows(run, at.y, at.z);
    sharers_flags[THREAD] = found;
    barrier();
    if (THREAD < ITEM_RUNS && run < extent.x) {
      UNROLLED(i, SHARERS) found |= sharers_flags[i * ITEM_RUNS + THREAD];
      Words own = Words(advance(flags, (at.z * extent.z + at.y) * extent.x + run, 4u * WIDTH));
      UNROLLED(i, WIDTH) own.at[i] = found[i];
    }
    barrier();
  }
  leave_mark(work.marks);
}
