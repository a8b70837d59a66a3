#version 460
// Hyper-connections: each residual stream of the contiguous result is a weighted sum of the source's, and
// perhaps a share of a layer's update.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/mix_streams.h"
#include "parts/activations.glsl"

void mix_element(uint index) {
  uvec3 at = row_coordinates(index, extent.x, extent.y);
  float sum = 0.0;
  if (WEIGHTS == NO_WEIGHTS) {
    sum = load_float(row_address(source, at), 0u);
  } else {
    for (uint stream = 0u; stream < streams; ++stream) {
      float weight = load_float(locate(weights, weight_stride, uvec4(at.xy, stream, at.z)), 0u);
      if (WEIGHTS == BY_SIGMOID) weight = sigmoid(vec4(weight)).x;
      sum += weight * load_float(row_address(source, uvec3(at.x, stream, at.z)), 0u);
    }
  }
  sum *= scale;
  if (HAS_UPDATE != 0u) {
    sum += load_float(advance(update, at.z * update_stride), at.x) *
           load_float(advance(shares, at.z * share_stride), at.y);
  }
  store_float(advance(target, 4u * index), 0u, sum);
}

MAIN_OVER_ELEMENTS(count, mix_element)
