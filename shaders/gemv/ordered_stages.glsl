// The norm and the epilogue of the GEMV kernels that add in a fixed order. The norm and the gate follow the
// portable definitions, so a fusion has the bits of its parts. The workgroup is a power of two.
const uint TEAM = GREATER(THREADS / TILE_N, 1u);
#include "pinned/team.glsl"
#ifndef PORTABLE
#include "gemm/epilogue/subnormals.glsl"
#endif

shared float norm_factors[TILE_N];

// A team takes a token in rounds, an octet for each member, and starts again after the last. The next round's
// is on its way meanwhile, so a token of one round is loaded once.
const uint ROUND_K = 8u * TEAM;
#define OWN_COLUMN (TILE_N == 1u ? 0u : THREAD / TEAM)
#define OWN_OCTET_K (THREAD % TEAM * 8u)
Run next_run;
Octet next_norm_weights;

// The first call must come before any weights are asked for, since loads return in order.
void prefetch_round(uint round_k) {
  Address line = activations_of(tile.slot, OWN_COLUMN);
  [[dont_flatten]] if (activations_are_aligned()) {
    next_run = load_octet(line, round_k + OWN_OCTET_K, B_TYPE, true);
  }
  else {
    next_run = load_octet(line, round_k + OWN_OCTET_K, B_TYPE, false);
  }
  next_norm_weights = load_norm_weights(round_k + OWN_OCTET_K);
}

void prefetch_after(uint round_k, uint end_k) {
  uint next_k = min(round_k + ROUND_K, end_k);
  if (next_k >= ARGUMENT(K)) next_k = 0u;
  [[dont_flatten]] if (next_k != round_k) prefetch_round(next_k);
}

#define FOR_EACH_ROUND(round_k, first_k, end_k) \
  [[dont_unroll]] for (uint round_k = first_k; round_k < (end_k); round_k += ROUND_K)

// A barrier must follow.
void find_norm_factors() {
  if (NORM == 0u) return;
  float epsilon = uintBitsToFloat(ARGUMENT(EPSILON));
  uint amax = 0u;
  FOR_EACH_ROUND(round_k, 0u, ARGUMENT(K)) {
    Octet x = widened(next_run, B_TYPE);
    amax = largest_of(largest_of(amax, x.low), x.high);
    prefetch_after(round_k, ARGUMENT(K));
  }
  amax = team_largest(amax);
  int exponent = norm_exponent(amax, epsilon);
  uvec2 squares = uvec2(0u);
  FOR_EACH_ROUND(round_k, 0u, ARGUMENT(K)) {
    Octet x = widened(next_run, B_TYPE);
    if (round_k + OWN_OCTET_K < ARGUMENT(K))
      squares = add_squares(add_squares(squares, x.low, exponent), x.high, exponent);
    prefetch_after(round_k, ARGUMENT(K));
  }
  squares = team_total(squares);
  if (THREAD % TEAM == 0u) norm_factors[OWN_COLUMN] = pinned_norm_factor(squares, amax, ARGUMENT(K), epsilon);
}

// Drops the first element, and adds a last.
Octet turned(Octet x, float last) { return Octet(vec4(x.low.yzw, x.high.x), vec4(x.high.yzw, last)); }

Octet normed_octet() {
  Octet x = widened(next_run, B_TYPE), weights = next_norm_weights, y;
  if (NORM == 0u) return x;
  float factor = norm_factors[OWN_COLUMN];
  TRY_ON_DEVICE(
      y = Octet(pinned_normed(x.low, factor, weights.low), pinned_normed(x.high, factor, weights.high)))
  [[dont_unroll]] for (uint i = has_failed ? 0u : 8u; i < 8u; ++i) {
    y = turned(y, pinned_normed(x.low.xxxx, factor, weights.low.xxxx).x);
    x = turned(x, 0.0);
    weights = turned(weights, 0.0);
  }
  return y;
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
  if (has_c) value = sum_with_subnormals(value, beta, c);
  if (has_bias) value = sum_with_subnormals(value, 1.0, bias);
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
