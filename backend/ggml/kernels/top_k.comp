#version 460
// The columns of each row's largest values, by radix selection: the least chosen key is found a byte at a
// time. Their order is arbitrary, as ggml allows, but the same in every run. An item is a row.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/top_k.h"
#include "parts/sort_keys.glsl"

const uint IN_FLIGHT = 4u, GROUP = 16u;
shared uint histogram[256], group_counts[256u / GROUP];
shared uvec2 found[THREADS];

// Each invocation loads IN_FLIGHT keys before it uses one. The largest values have the least keys.
#define FOR_EACH_KEY(use)                                                                           \
  for (uint first = THREAD; first < extent.x; first += IN_FLIGHT * THREADS) {                       \
    float loaded[IN_FLIGHT];                                                                        \
    UNROLLED(i, IN_FLIGHT) loaded[i] = load_float(values, min(first + i * THREADS, extent.x - 1u)); \
    UNROLLED(i, IN_FLIGHT) {                                                                        \
      uint column = first + i * THREADS, key = sort_key(loaded[i], true);                           \
      if (column < extent.x) use                                                                    \
    }                                                                                               \
  }

// The bin in which the last of `wanted` keys lies. Those of earlier bins are taken off `wanted`.
uint last_bin(inout uint wanted) {
  if (THREAD < 256u / GROUP) {
    uint count = 0u;
    UNROLLED(i, GROUP) count += histogram[THREAD * GROUP + i];
    group_counts[THREAD] = count;
  }
  barrier();
  uint bin = 0u;
  for (; group_counts[bin] < wanted; ++bin) wanted -= group_counts[bin];
  for (bin *= GROUP; histogram[bin] < wanted; ++bin) wanted -= histogram[bin];
  barrier();
  return bin;
}

void main() {
  FOR_EACH_ITEM(row) {
    Address values = row_address(source, row_coordinates(row, extent.y, extent.z));
    uint threshold = 0u, known = 0u, ties = chosen;
    for (int shift = 24; shift >= 0; shift -= 8) {
      for (uint bin = THREAD; bin < 256u; bin += THREADS) histogram[bin] = 0u;
      barrier();
      FOR_EACH_KEY({
        if ((key & known) == threshold) atomicAdd(histogram[(key >> shift) & 255u], 1u);
      })
      barrier();
      threshold |= last_bin(ties) << shift;
      known |= 255u << shift;
    }

    // The keys below the threshold come first, and then as many at it as there is room for.
    uvec2 own = uvec2(0u), place = uvec2(0u, chosen - ties);
    FOR_EACH_KEY({ own += uvec2(key < threshold, key == threshold); })
    found[THREAD] = own;
    barrier();
    for (uint earlier = 0u; earlier < THREAD; ++earlier) place += found[earlier];
    Words result = Words(advance(target, row, 4u * chosen));
    FOR_EACH_KEY({
      if (key < threshold) result.at[place.x++] = column;
      if (key == threshold && place.y < chosen) result.at[place.y++] = column;
    })
  }
  leave_mark(work.marks);
}
