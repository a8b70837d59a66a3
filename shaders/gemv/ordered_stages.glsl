// The norm and the epilogue of the GEMV kernels that add in a fixed order. The norm and the gate follow the
// portable definitions, so a fusion has the bits of its parts. The workgroup is a power of two.
const uint TEAM = GREATER(THREADS / TILE_N, 1u);
#include "pinned/team.glsl"

shared float norm_factors[TILE_N];

// Two octets are loaded at a time. Their use is rolled, since code that runs once costs more to fetch than to
// run.
#define FOR_EACH_QUAD(x, use)                                                                         \
  [[dont_unroll]] for (uint first = 8u * (THREAD % TEAM); first < ARGUMENT(K); first += 16u * TEAM) { \
    Run runs[2];                                                                                      \
    [[dont_flatten]] if (activations_are_aligned()) {                                                 \
      UNROLLED(i, 2u) runs[i] = load_octet(line, first + 8u * i * TEAM, B_TYPE, true);                \
    }                                                                                                 \
    else {                                                                                            \
      UNROLLED(i, 2u) runs[i] = load_octet(line, first + 8u * i * TEAM, B_TYPE, false);               \
    }                                                                                                 \
    Octet own = widened(runs[0], B_TYPE), later = widened(runs[1], B_TYPE);                           \
    [[dont_unroll]] for (uint left = first + 8u * TEAM < ARGUMENT(K) ? 4u : 2u; left != 0u; --left) { \
      vec4 x = own.low;                                                                               \
      use;                                                                                            \
      own = Octet(own.high, later.low);                                                               \
      later.low = later.high;                                                                         \
    }                                                                                                 \
  }

// A barrier must follow.
void find_norm_factors() {
  if (NORM == 0u) return;
  Address line = activations_of(tile.slot, THREAD / TEAM);
  float epsilon = uintBitsToFloat(ARGUMENT(EPSILON));
  uint amax = 0u;
  FOR_EACH_QUAD(x, amax = largest_of(amax, x))
  amax = team_largest(amax);
  int exponent = norm_exponent(amax, epsilon);
  uvec2 squares = uvec2(0u);
  FOR_EACH_QUAD(x, squares = add_squares(squares, x, exponent))
  squares = team_total(squares);
  if (THREAD % TEAM == 0u)
    norm_factors[THREAD / TEAM] = pinned_norm_factor(squares, amax, ARGUMENT(K), epsilon);
}

Octet normed(Run run, Octet weights, uint column) {
  Octet x = widened(run, B_TYPE);
  if (NORM == 0u) return x;
  [[dont_unroll]] for (uint side = 0u; side < 2u; ++side) {
    x = Octet(x.high, pinned_normed(x.low, norm_factors[column], weights.low));
    weights.low = weights.high;
  }
  return x;
}

// The epilogue of the GEMM kernels of this level, up to the rounding to D's type.
float finished(float sum, float c, float bias) {
  float alpha = uintBitsToFloat(ARGUMENT(ALPHA)), beta = uintBitsToFloat(ARGUMENT(BETA));
  bool has_c = HAS_C && GATE == 0u, has_bias = BIAS != 0u && !HAS_EXPERT_BIASES;
#ifdef PORTABLE
  vec4 value = pinned_product(vec4(sum), vec4(alpha));
  if (has_c) value = pinned_sum(value, pinned_product(vec4(beta), vec4(c)));
  if (has_bias) value = pinned_sum(value, vec4(bias));
  float result = pinned_activation(value).x;
#else
  precise float value = alpha * sum;
  if (has_c) value += beta * c;
  if (has_bias) value += bias;
  float result = canonical(activate(value));
#endif
  return HAS_EXPERT_BIASES ? canonical(pinned_sum(vec4(result), vec4(bias)).x) : result;
}

// `sums` are the gate's and the up product's, or the one product's twice.
void store_result(uint i, vec2 sums) {
  float values[SIDES];
  UNROLLED(side, SIDES) values[side] = finished(sums[side], own_addends[i], own_biases[i * SIDES + side]);
  float result =
      GATE == 0u ? values[0]
                 : pinned_gate(vec4(HAS_TWO_SIDES ? values[0] : own_addends[i]), vec4(values[SIDES - 1u])).x;
  store_element(element_of(output_word(0u), output_word(3u), result_place(i), D_TYPE), result, D_TYPE);
}
