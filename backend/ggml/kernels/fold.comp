#version 460
// col2im, the second half of a transposed convolution: each pixel adds up what the windows that cover it
// hold. The source has a row for each place of the window, with the window's elements of every channel. All
// is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/fold.h"
#include "parts/runs.glsl"

void fold_pixel(uint index) {
  uvec4 at = coordinates(index, extent);
  uvec2 pixel = at.xy + uvec2(padding, 0u);
  uvec2 first = DIVIDE_UP(max(pixel + 1u, window) - window, stride), end = min(pixel / stride + 1u, places);
  float sum = 0.0;
  for (uint y = first.y; y < end.y; ++y) {
    for (uint x = first.x; x < end.x; ++x) {
      uvec2 tap = pixel - uvec2(x, y) * stride;
      uint place = (at.w * places.y + y) * places.x + x;
      uint element = ((place * extent.z + at.z) * window.y + tap.y) * window.x + tap.x;
      sum += load_run(run_address(source, element, TYPE, 1u), TYPE, 1u).x;
    }
  }
  store_run(run_address(target, index, TYPE, 1u), vec4(sum), TYPE, 1u);
}

MAIN_OVER_ELEMENTS(count, fold_pixel)
