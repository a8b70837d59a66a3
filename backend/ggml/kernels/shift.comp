#version 460
// Pads and rolls: copies a tensor to an offset in a contiguous target, and continues it past its edges.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/shift.h"

void shift_element(uint index) {
  uvec4 at = coordinates(index, extent), from = at - before;
  if (EDGE == WRAP) from = (at + source_extent - before) % source_extent;
  if (EDGE == REFLECT) {
    ivec4 last = ivec4(source_extent) - 1;
    from = uvec4(last - abs(last - abs(ivec4(from))));
  }
  bool is_inside = all(lessThan(from, source_extent));
  Words(advance(target, 4u * index)).at[0] =
      is_inside ? Words(locate(source, source_stride, from)).at[0] : 0u;
}

MAIN_OVER_ELEMENTS(count, shift_element)
