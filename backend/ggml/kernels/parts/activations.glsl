// The functions that GLSL lacks, or computes too roughly.
#include "common/erfc.glsl"

vec4 sigmoid(vec4 x) { return 1.0 / (1.0 + exp(min(-x, 87.0))); }
vec4 silu(vec4 x) { return x * sigmoid(x); }

// ggml's GELU is the approximation by tanh, and (1 + tanh(y)) / 2 is sigmoid(2 y).
vec4 gelu(vec4 x) { return x * sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x)); }
vec4 quick_gelu(vec4 x) { return x * sigmoid(1.702 * x); }

vec4 exact_gelu(vec4 x) {
  vec4 tail;
  UNROLLED(i, 4u) tail[i] = 0.5 * erfc_of_positive(abs(x[i]) * 0.7071067812);
  return x * mix(1.0 - tail, tail, lessThan(x, vec4(0.0)));
}

// tanh() overflows on some drivers.
vec4 bounded_tanh(vec4 x) { return tanh(clamp(x, -15.0, 15.0)); }

vec4 hard_sigmoid(vec4 x) { return clamp((x + 3.0) / 6.0, 0.0, 1.0); }

// These two take a series where the plain formula would cancel.
vec4 expm1(vec4 x) {
  vec4 series = x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0)))));
  return mix(exp(x) - 1.0, series, lessThan(abs(x), vec4(0.125)));
}

vec4 softplus(vec4 x) {
  vec4 t = exp(-abs(x));
  vec4 series = t * (1.0 - t * (1.0 / 2.0 - t * (1.0 / 3.0 - t * (1.0 / 4.0 - t * (1.0 / 5.0)))));
  return max(x, 0.0) + mix(log(1.0 + t), series, lessThan(t, vec4(0.0625)));
}
