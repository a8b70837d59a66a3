// The norm and the gate of fusion/functions.glsl, by the portable definitions.
#include "pinned/fixed_point.glsl"

vec4 pinned_normed(vec4 x, float factor, vec4 weights) {
  x = pinned_product(x, vec4(factor));
  return NORM == NORM_WEIGHTED ? pinned_product(x, weights) : x;
}

vec4 pinned_gate(vec4 x, vec4 up) {
  vec4 result;
  if (GATE == GATE_CLAMPED_SILU) {
    result = pinned_clamped_swiglu(x, up, uintBitsToFloat(GATE_SLOPE), uintBitsToFloat(GATE_LIMIT));
  } else {
    if (GATE == GATE_SILU) x = pinned_silu(x);
    if (GATE == GATE_GELU) x = pinned_gelu(x);
    if (GATE == GATE_GELU_TANH) x = pinned_gelu_tanh(x);
    if (GATE == GATE_RELU) x = at_least(x, 0.0);
    result = pinned_product(x, up);
  }
  return canonical(result);
}
