#version 460
// d = function(a) OPERATION b, element by element, at any strides. b is repeated to d's shape.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "parts/runs.glsl"

// Numbered as in elementwise.cpp. A copy reads only b, and a reshaping one reads it in its own order.
const uint ONLY_A = 0u, COPY = 1u, RESHAPE = 2u, ADD = 3u, SUBTRACT = 4u, MULTIPLY = 5u, DIVIDE = 6u;
const uint IDENTITY = 0u, AFFINE = 1u, CLAMP = 2u, RELU = 3u, SILU = 4u, GELU = 5u, SIGMOID = 6u, TANH = 7u;
const uint CONSTANT = 8u;

layout(constant_id = 1) const uint WIDTH = 1u;
layout(constant_id = 2) const uint OPERATION = ONLY_A;
layout(constant_id = 3) const uint FUNCTION = IDENTITY;
layout(constant_id = 4) const uint A_TYPE = TYPE_F32;
layout(constant_id = 5) const uint B_TYPE = TYPE_F32;
layout(constant_id = 6) const uint D_TYPE = TYPE_F32;

// Along the first axis, extents and strides count runs.
layout(push_constant) uniform Arguments {
  Work work;
  uvec4 b_extent;
  uvec3 extent;
  uint run_count;
  Rows a, b, d;
  uint a_stride, b_stride, d_stride;
  float first_parameter, second_parameter;
};

uvec4 coordinates(uint run, uvec3 extents) {
  uint first = take(run, extents.x);
  return uvec4(first, row_coordinates(run, extents.y, extents.z));
}

Address locate(Rows rows, uint stride, uvec4 at) { return advance(row_address(rows, at.yzw), at.x * stride); }

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, 87.0))); }

vec4 function_of(vec4 x) {
  if (FUNCTION == AFFINE) return x * first_parameter + second_parameter;
  if (FUNCTION == CONSTANT) return vec4(second_parameter);
  if (FUNCTION == CLAMP) return max(min(x, second_parameter), first_parameter);
  if (FUNCTION == RELU) return max(x, 0.0);
  if (FUNCTION == SILU) return x * sigmoid(x);
  // ggml's GELU is the approximation by tanh, and (1 + tanh(y)) / 2 is sigmoid(2 y).
  if (FUNCTION == GELU) return x * sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x));
  if (FUNCTION == SIGMOID) return sigmoid(x);
  if (FUNCTION == TANH)
    return vec4(bounded_tanh(x.x), bounded_tanh(x.y), bounded_tanh(x.z), bounded_tanh(x.w));
  return x;
}

void map_run(uint run) {
  uvec4 at = coordinates(run, extent);
  vec4 x = vec4(0.0), y = vec4(0.0);
  if (OPERATION != COPY && OPERATION != RESHAPE) x = load_run(locate(a, a_stride, at), A_TYPE, WIDTH);
  if (OPERATION != ONLY_A) {
    uvec4 from = at;
    if (OPERATION == RESHAPE) from = coordinates(run, b_extent.xyz);
    UNROLLED(axis, 4u) from[axis] = wrapped(from[axis], b_extent[axis]);
    y = load_run(locate(b, b_stride, from), B_TYPE, WIDTH);
  }
  x = function_of(x);
  if (OPERATION == COPY || OPERATION == RESHAPE) x = y;
  if (OPERATION == ADD) x += y;
  if (OPERATION == SUBTRACT) x -= y;
  if (OPERATION == MULTIPLY) x *= y;
  if (OPERATION == DIVIDE) x /= y;
  store_run(locate(d, d_stride, at), x, D_TYPE, WIDTH);
}

void main() {
  FOR_EACH_ITEM(item) {
    uint run = item * THREADS + THREAD;
    if (run < run_count) map_run(run);
  }
  leave_mark(work.marks);
}
