// What the expressions of interfaces/map_functions.h call.
#include "activations.glsl"
#include "turns.glsl"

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
