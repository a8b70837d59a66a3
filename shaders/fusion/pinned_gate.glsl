// gated() of fusion/functions.glsl, by the portable definitions.
#include "pinned/fixed_point.glsl"

float pinned_gate(float gate, float up) {
  vec4 x = vec4(gate), result;
  if (GATE == GATE_CLAMPED_SILU) {
    result = pinned_clamped_swiglu(x, vec4(up), uintBitsToFloat(GATE_SLOPE), uintBitsToFloat(GATE_LIMIT));
  } else {
    if (GATE == GATE_SILU) x = pinned_silu(x);
    if (GATE == GATE_GELU) x = pinned_gelu(x);
    if (GATE == GATE_GELU_TANH) x = pinned_gelu_tanh(x);
    if (GATE == GATE_RELU) x = at_least(x, 0.0);
    result = pinned_product(x, vec4(up));
  }
  return canonical(result.x);
}
