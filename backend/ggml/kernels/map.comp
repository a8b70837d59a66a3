#version 460
// Elementwise operations and copies: d = function(a, b), at any strides. b is repeated to d's shape.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/map.h"
#include "parts/activations.glsl"
#include "parts/runs.glsl"
#include "parts/turns.glsl"

#define first_parameter intBitsToFloat(first_integer)
#define second_parameter intBitsToFloat(second_integer)
#define THIRD uintBitsToFloat(THIRD_PARAMETER)
#define FOURTH uintBitsToFloat(FOURTH_PARAMETER)
#define MINUS_INFINITY uintBitsToFloat(0xff800000u)

vec4 where_positive(vec4 x, vec4 chosen, vec4 otherwise) {
  return mix(otherwise, chosen, greaterThan(x, vec4(0.0)));
}

vec4 gpt_oss_swiglu(vec4 gate, vec4 up) {
  gate = min(gate, second_parameter);
  return gate * sigmoid(first_parameter * gate) * (clamp(up, -second_parameter, second_parameter) + 1.0);
}

vec4 xielu(vec4 x) {
  return where_positive(x, second_parameter * x * x, (expm1(min(x, FOURTH)) - x) * first_parameter) +
         THIRD * x;
}

// The cosines, or the sines. Angles of 2^32 and more are further apart than a turn, and give NaN.
vec4 on_circle(vec4 angles, uint axis) {
  vec4 result = vec4(0.0);
  UNROLLED(i, WIDTH)
    result[i] = abs(angles[i]) < 4294967296.0 ? cosine_and_sine(phase_of(1, angles[i]))[axis] : NOT_A_NUMBER;
  return result;
}

// ggml_tri_type numbers the upper triangle with and without the diagonal, and then the lower one.
bvec4 is_in_triangle(ivec4 past_diagonal) {
  return greaterThanEqual(first_integer < 2 ? past_diagonal : -past_diagonal, ivec4(first_integer & 1));
}

// The cosines of all frequencies, then their sines, and a zero if the width is odd.
vec4 timestep_embedding(float time, int column) {
  int frequencies = first_integer / 2;
  if (column >= 2 * frequencies) return vec4(0.0);
  uint axis = column < frequencies ? 0u : 1u;
  float share = float(column - int(axis) * frequencies) / float(frequencies);
  return on_circle(vec4(time * exp2(-log2(float(second_integer)) * share)), axis);
}

vec4 function_of(vec4 x, vec4 y, ivec4 column, ivec4 row) {
#define MAP_FUNCTION(number, name, expression) \
  if (FUNCTION == uint(number)) return expression;
#include "interfaces/map_functions.h"
  return x;
}

const bool IS_RAW = D_TYPE >= ONE_BYTE;

void map_run(uint run) {
  uvec4 at = coordinates(run, extent);
  Address target = locate(d, d_stride, at);
  vec4 x = vec4(0.0), y = vec4(0.0);
  if (INPUTS == ONLY_A || INPUTS == A_AND_B || INPUTS == A_TIMES_B)
    x = load_run(locate(a, a_stride, at), A_TYPE, WIDTH);
  if (INPUTS != ONLY_A && INPUTS != NO_INPUT) {
    uvec4 from = at;
    if (INPUTS == RESHAPE) from = coordinates(run, b_extent.xyz);
    UNROLLED(axis, 4u) from[axis] = wrapped(from[axis], b_extent[axis]);
    Address source = locate(b, b_stride, from);
    if (IS_RAW) {
      store_bytes(target, Words(containing_word(source)).at[0] >> (8u * (source.x & 3u)),
                  D_TYPE - ONE_BYTE + 1u);
      return;
    }
    y = load_run(source, B_TYPE, WIDTH);
  }
  if (INPUTS == COPY || INPUTS == RESHAPE) x = y;
  x = function_of(x, y, int(at.x * WIDTH) + ivec4(0, 1, 2, 3), ivec4(at.y));
  store_run(target, INPUTS == A_TIMES_B ? x * y : x, D_TYPE, WIDTH);
}

MAIN_OVER_ELEMENTS(run_count, map_run)
