// The portable softmax of one row, which a team shares. The includer defines score_at(column).
#include "pinned/team.glsl"

const uint HIDDEN_BITS = 0xff800000u;

struct Softmax {
  float peak, inverse;
};

// A NaN is the greatest.
uint rank_of_score(float score) {
  return are_nan(vec4(score)).x ? ~0u : uint(order_of(vec4(score)).x) ^ SIGN_BIT.x;
}

vec4 weight_of(float score, float peak) { return pinned_exp(pinned_sum(vec4(score), negated(vec4(peak)))); }

// The whole workgroup calls it. A sink of minus infinity has no effect.
Softmax softmax_of_row(uint columns, float sink) {
  uint rank = rank_of_score(sink);
  for (uint column = MEMBER; column < columns; column += TEAM)
    rank = max(rank, rank_of_score(score_at(column)));
  int order = int(team_largest(rank) ^ SIGN_BIT.x);
  float peak = uintBitsToFloat(uint(abs(order)) | (uint(order) & SIGN_BIT.x));

  // The peak's own weight is 1. The place past the last column is the sink's.
  const uint AMAX = 0x3f800000u;
  uvec2 sum = uvec2(0u);
  for (uint column = MEMBER; column <= columns; column += TEAM) {
    float score = score_at(min(column, columns - 1u));
    sum = add_terms(sum, vec4(weight_of(column < columns ? score : sink, peak).x, vec3(0.0)), AMAX);
  }
  sum = team_total(sum);
  bool is_finite = uint(abs(order)) < INFINITY_BITS.x;
  return Softmax(peak, is_finite ? reciprocal(vec4(total_of(sum, AMAX))).x : NOT_A_NUMBER);
}

float probability_of(Softmax softmax, float score) {
  return canonical(pinned_product(weight_of(score, softmax.peak), vec4(softmax.inverse)).x);
}
