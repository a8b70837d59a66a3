#version 460
// Resizes images. The last two axes always take the nearest element. The target is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/resample.h"

// A GPU's division is rough, and just short of a whole number it would choose another pixel.
vec4 quotient(vec4 x, vec4 y) {
  precise vec4 rough = x / y, refined = rough + fma(-rough, y, x) / y;
  return refined;
}

float weight_at(float gap) {
  const float A = -0.75;
  float x = abs(gap);
  if (FILTER != BICUBIC) return max(1.0 - x, 0.0);
  return x <= 1.0 ? ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0
                  : ((A * x - 5.0 * A) * x + 8.0 * A) * x - 4.0 * A;
}

float filtered(vec2 point, vec2 scale, uvec2 plane) {
  vec2 reach = FILTER == ANTIALIASED ? max(1.0 / scale, 1.0) : vec2(1.0);
  int radius = FILTER == BICUBIC ? 2 : 1;
  ivec2 last = ivec2(source_extent.xy) - 1, first = ivec2(floor(point)) + 1 - radius,
        end = first + 2 * radius;
  if (FILTER == ANTIALIASED) {
    first = max(ivec2(point - reach + 2.0 * centre), 0);
    end = min(ivec2(point + reach + 2.0 * centre), last + 1);
  }
  float sum = 0.0, weights = 0.0;
  for (int y = first.y; y < end.y; ++y) {
    for (int x = first.x; x < end.x; ++x) {
      vec2 gap = (vec2(x, y) - point) / reach;
      float weight = weight_at(gap.x) * weight_at(gap.y);
      uvec4 from = uvec4(clamp(ivec2(x, y), ivec2(0), last), plane);
      sum += weight * load_float(locate(source, source_stride, from), 0u);
      weights += weight;
    }
  }
  return FILTER == ANTIALIASED && weights > 0.0 ? sum / weights : sum;
}

void resample_element(uint index) {
  vec4 at = vec4(coordinates(index, extent)), scale = uintBitsToFloat(scales);
  if (FILTER != NEAREST) at.xy += centre;
  vec4 point = quotient(at, scale);
  uvec4 nearest = min(uvec4(point), source_extent - 1u);
  float value = FILTER == NEAREST ? load_float(locate(source, source_stride, nearest), 0u)
                                  : filtered(point.xy - centre, scale.xy, nearest.zw);
  store_float(advance(target, 4u * index), 0u, value);
}

MAIN_OVER_ELEMENTS(count, resample_element)
