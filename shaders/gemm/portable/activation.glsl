// The epilogue's activation, by the portable definitions. Its results are canonical.
#include "pinned/functions.glsl"

vec4 pinned_activation(vec4 values) {
  if (ACTIVATION == ACTIVATION_GELU) values = pinned_gelu(values);
  if (ACTIVATION == ACTIVATION_SILU) values = pinned_silu(values);
  UNROLLED(i, 4u) {
    values[i] = canonical(values[i]);
    if (ACTIVATION == ACTIVATION_RELU && floatBitsToInt(values[i]) < 0) values[i] = 0.0;
  }
  return values;
}
