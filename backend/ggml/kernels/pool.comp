#version 460
// The maximum or the mean of each window of an image. The target is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/pool.h"
#include "parts/runs.glsl"

void pool_window(uint index) {
  uvec4 at = coordinates(index, extent);
  ivec2 corner = ivec2(at.xy * stride - padding);
  ivec2 first = max(corner, 0), end = max(min(corner + ivec2(window), ivec2(source_extent)), first);
  float result = KIND == MAXIMUM ? -3.402823466e38 : 0.0;
  for (int y = first.y; y < end.y; ++y) {
    Address row = row_address(source, uvec3(y, at.zw));
    for (int x = first.x; x < end.x; ++x) {
      float value = load_run(run_address(row, uint(x), TYPE, 1u), TYPE, 1u).x;
      result = KIND == MAXIMUM ? max(result, value) : result + value;
    }
  }
  ivec2 counted = KIND == MEAN_OF_WINDOW ? ivec2(window) : end - first;
  if (KIND != MAXIMUM) result /= float(max(counted.x * counted.y, 1));
  store_float(advance(target, 4u * index), 0u, result);
}

MAIN_OVER_ELEMENTS(count, pool_window)
