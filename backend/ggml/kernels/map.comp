#version 460
// Elementwise operations and copies: d = function(a, b), at any strides. b is repeated to d's shape.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/map.h"
#include "parts/runs.glsl"

uvec4 coordinates(uint run, uvec3 extents) {
  uint first = take(run, extents.x);
  return uvec4(first, row_coordinates(run, extents.y, extents.z));
}

Address locate(Rows rows, uint stride, uvec4 at) { return advance(row_address(rows, at.yzw), at.x * stride); }

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, 87.0))); }

// ggml's GELU is the approximation by tanh, and (1 + tanh(y)) / 2 is sigmoid(2 y).
vec4 gelu(vec4 x) { return x * sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x)); }

vec4 function_of(vec4 x, vec4 y) {
#define MAP_FUNCTION(number, name, expression) \
  if (FUNCTION == uint(number)) return expression;
#include "interfaces/map_functions.h"
  return x;
}

void map_run(uint run) {
  uvec4 at = coordinates(run, extent);
  vec4 x = vec4(0.0), y = vec4(0.0);
  if (INPUTS != COPY && INPUTS != RESHAPE) x = load_run(locate(a, a_stride, at), A_TYPE, WIDTH);
  if (INPUTS != ONLY_A) {
    uvec4 from = at;
    if (INPUTS == RESHAPE) from = coordinates(run, b_extent.xyz);
    UNROLLED(axis, 4u) from[axis] = wrapped(from[axis], b_extent[axis]);
    y = load_run(locate(b, b_stride, from), B_TYPE, WIDTH);
  }
  x = function_of(x, y);
  if (INPUTS == COPY || INPUTS == RESHAPE) x = y;
  store_run(locate(d, d_stride, at), x, D_TYPE, WIDTH);
}

void main() {
  FOR_EACH_ITEM(item) {
    uint run = item * THREADS + THREAD;
    if (run < run_count) map_run(run);
  }
  leave_mark(work.marks);
}
