#version 460
// Makes each token's 4x4 matrix of logits nearly doubly stochastic, by a softmax and Sinkhorn's iteration.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/sinkhorn.h"

void balance(uint token) {
  mat4 weights;
  UNROLLED(from, 4u) {
    vec4 scores;
    UNROLLED(to, 4u) {
      scores[to] = load_float(advance(logits, token * token_stride), 4u * from + to) * load_float(scale, 0u) +
                   load_float(biases, 4u * from + to);
    }
    scores = exp(scores - max(max(scores.x, scores.y), max(scores.z, scores.w)));
    weights[from] = scores / dot(scores, vec4(1.0)) + epsilon;
  }
  for (uint iteration = 0u; iteration < iterations; ++iteration) {
    if (iteration != 0u) {
      UNROLLED(from, 4u) weights[from] /= dot(weights[from], vec4(1.0)) + epsilon;
    }
    vec4 sums = weights[0] + weights[1] + weights[2] + weights[3] + epsilon;
    UNROLLED(from, 4u) weights[from] /= sums;
  }
  UNROLLED(i, 16u) store_float(advance(target, 64u * token), i, weights[i / 4u][i % 4u]);
}

MAIN_OVER_ELEMENTS(tokens, balance)
