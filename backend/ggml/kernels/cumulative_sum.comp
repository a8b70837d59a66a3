#version 460
// The running sums along each row. An item is a row, of which each invocation takes a contiguous share.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/cumulative_sum.h"

shared float totals[THREADS];

void main() {
  FOR_EACH_ITEM(row) {
    uvec3 at = row_coordinates(row, extent.y, extent.z);
    Address from = row_address(source, at), to = row_address(target, at);
    uint first = min(THREAD * share, extent.x), end = min(first + share, extent.x);
    float sum = 0.0;
    for (uint column = first; column < end; ++column) sum += load_float(from, column);
    totals[THREAD] = sum;
    barrier();
    sum = 0.0;
    for (uint earlier = 0u; earlier < THREAD; ++earlier) sum += totals[earlier];
    for (uint column = first; column < end; ++column) {
      sum += load_float(from, column);
      store_float(to, column, sum);
    }
    barrier();
  }
  leave_mark(work.marks);
}
