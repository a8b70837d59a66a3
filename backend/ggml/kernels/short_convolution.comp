#version 460
// The causal convolution of each channel along time, before a recurrence. The weights and the target are
// contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/short_convolution.h"
#include "parts/activations.glsl"

void convolve_run(uint index) {
  uvec3 at = row_coordinates(index, channels, DIVIDE_UP(tokens, RUN));
  uint first = at.y * RUN;
  float inputs[RUN + TAPS - 1u], taps[TAPS];
  UNROLLED(i, RUN + TAPS - 1u) {
    uint time = min(first + i, tokens + TAPS - 2u);
    inputs[i] = load_float(time < history_length ? row_address(history, uvec3(time, at.xz))
                                                 : row_address(recent, uvec3(time - history_length, at.xz)),
                           0u);
  }
  UNROLLED(tap, TAPS) taps[tap] = load_float(weights, at.x * TAPS + tap);
  float bias = HAS_BIAS != 0u ? load_float(biases, at.x) : 0.0;
  UNROLLED(i, RUN) {
    // Every token of a run must round alike.
    precise float sum = 0.0;
    UNROLLED(tap, TAPS) sum = fma(inputs[i + tap], taps[tap], sum);
    sum += bias;
    if (HAS_SILU != 0u) sum = silu(vec4(sum)).x;
    if (first + i < tokens)
      store_float(advance(target, 4u * (at.z * tokens + first + i) * channels), at.x, sum);
  }
}

MAIN_OVER_ELEMENTS(run_count, convolve_run)
