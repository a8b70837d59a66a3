// What a fusion adds to its GEMMs: the RMS norm before them, and the gate or the mix of experts after them.
// The GEMV kernels and fusion/rows.comp both compute these. The constants follow common/constants.glsl's.
#include "gemm/epilogue/activation.glsl"
#include "gemm/epilogue/elements.glsl"

layout(constant_id = 54) const uint NORM = 0u;
const uint NORM_WEIGHTED = 2u;
layout(constant_id = 55) const uint GATE = 0u;
const uint GATE_SILU = 1u, GATE_GELU = 2u, GATE_GELU_TANH = 3u, GATE_RELU = 4u, GATE_CLAMPED_SILU = 5u;
// The bits of the two floats of GATE_CLAMPED_SILU, which a model fixes.
layout(constant_id = 56) const uint GATE_SLOPE = 0u;
layout(constant_id = 57) const uint GATE_LIMIT = 0u;
layout(constant_id = 58) const bool MIXES_EXPERTS = false;
layout(constant_id = 59) const bool HAS_EXPERT_BIASES = false;
layout(constant_id = 60) const uint WEIGHT_COUNT = 1u;  // The matrices that one dispatch reads.
layout(constant_id = 61) const bool LANES_IN_LOCKSTEP = false;

// Taken from its small tail, so that it never overflows.
float sigmoid(float x) {
  float tail = exp(-abs(x));
  tail /= 1.0 + tail;
  return x < 0.0 ? tail : 1.0 - tail;
}

// Comparisons keep a NaN, which min and max may drop.
float gated(float gate, float up) {
  if (GATE == GATE_SILU) return gate * sigmoid(gate) * up;
  if (GATE == GATE_RELU) return (gate < 0.0 ? 0.0 : gate) * up;
  if (GATE == GATE_GELU_TANH)
    return gate * sigmoid(1.5957691216 * gate * (1.0 + 0.044715 * gate * gate)) * up;
  if (GATE == GATE_GELU) {
    float tail = 0.5 * erfc_of_positive(abs(gate) * 0.7071067812);
    return gate * (gate < 0.0 ? tail : 1.0 - tail) * up;
  }
  float limit = uintBitsToFloat(GATE_LIMIT);
  gate = gate > limit ? limit : gate;
  up = up > limit ? limit : up < -limit ? -limit : up;
  return gate * sigmoid(uintBitsToFloat(GATE_SLOPE) * gate) * (up + 1.0);
}

// A token whose squares leave f32's range is normed again, after multiplying it by this power of two. It is 1
// for any other token. `squares` is their sum.
float norm_prescale(float squares, uint k, float epsilon) {
  if (floatBitsToUint(squares) >= (127u + 100u) << 23) return uintBitsToFloat((127u - 80u) << 23);
  return squares / float(k) + epsilon < 1e-18 ? uintBitsToFloat((127u + 80u) << 23) : 1.0;
}

float norm_factor(float squares, uint k, float epsilon, float prescale) {
  precise float scaled_epsilon = epsilon * prescale * prescale;
  return inversesqrt(squares / float(k) + scaled_epsilon);
}

void store_element(Address address, float value, uint type) {
  if (type == TYPE_F32) {
    Values(address).at[0] = value;
  } else {
    store_half_word(address, narrow_bits(value, type));
  }
}
