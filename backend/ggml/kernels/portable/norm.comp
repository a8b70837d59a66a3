#version 460
// norm.comp, by the portable definitions. It has no LAST_MAXIMUM.
#extension GL_GOOGLE_include_directive : require
#include "../parts/prelude.glsl"

#include "../interfaces/norm.h"
#include "../parts/runs.glsl"
#include "../parts/team_rows.glsl"
#include "pinned/team.glsl"

// Runs that an invocation loads before it waits for any.
const uint IN_FLIGHT = 4u;

Address from;
vec4 minus_mean;

vec4 run_of(Address row, uint run) {
  return load_run(run_address(row, min(run, extent.x - 1u), TYPE_F32, WIDTH), TYPE_F32, WIDTH);
}

vec4 centred(vec4 x) {
  return KIND == STANDARDISE ? pinned_sum(x, WIDTH == 4u ? minus_mean : vec4(minus_mean.x, vec3(0.0))) : x;
}

#define FOR_EACH_RUN(x, use)                                                               \
  [[dont_unroll]] for (uint first = MEMBER; first < extent.x; first += IN_FLIGHT * TEAM) { \
    vec4 loaded[IN_FLIGHT];                                                                \
    UNROLLED(i, IN_FLIGHT) loaded[i] = run_of(from, first + i * TEAM);                     \
    UNROLLED(i, IN_FLIGHT) {                                                               \
      vec4 x = loaded[i];                                                                  \
      if (first + i * TEAM < extent.x) use;                                                \
    }                                                                                      \
  }

float row_total() {
  uint amax = 0u;
  FOR_EACH_RUN(x, amax = largest_of(amax, x))
  amax = team_largest(amax);
  uvec2 sum = uvec2(0u);
  FOR_EACH_RUN(x, sum = add_terms(sum, x, amax))
  return total_of(team_total(sum), amax);
}

float row_factor() {
  uint amax = 0u;
  FOR_EACH_RUN(x, amax = largest_of(amax, centred(x)))
  amax = team_largest(amax);
  float added = KIND == UNIT_LENGTH ? 0.0 : epsilon;
  uvec2 squares = uvec2(0u);
  FOR_EACH_RUN(x, squares = add_squares(squares, centred(x), norm_exponent(amax, added)))
  squares = team_total(squares);
  float found = pinned_norm_factor(squares, amax, KIND == UNIT_LENGTH ? 1u : extent.x * WIDTH, added);
  if (KIND != UNIT_LENGTH) return found;
  float most = pinned_quotient(vec4(1.0), vec4(epsilon)).x;
  return squares == uvec2(0u) && amax < INFINITY_BITS.x ? most : at_most(vec4(found), most).x;
}

void write_row(Address other, Address to, float scale) {
  [[dont_unroll]] for (uint run = MEMBER; run < extent.x; run += TEAM) {
    vec4 x = run_of(from, run), second, weight;
    if (IS_WEIGHTED != 0u) weight = run_of(weights, run);
    if (EPILOGUE != NO_OPERAND) second = run_of(other, run);
    x = pinned_product(centred(x), vec4(scale));
    if (IS_WEIGHTED != 0u) x = pinned_product(x, weight);
    if (EPILOGUE == ADD_OPERAND) x = pinned_sum(x, second);
    if (EPILOGUE == GATE_BY_SILU) x = pinned_product(x, pinned_silu(second));
    if (IS_WEIGHTED == 0u && EPILOGUE == NO_OPERAND) x = pinned_product(x, vec4(factor));
    store_run(run_address(to, run, TYPE_F32, WIDTH), canonical(x), TYPE_F32, WIDTH);
  }
}

void main() {
  FOR_EACH_ITEM(item) {
    bool is_real;
    uvec3 at = row_coordinates(team_row(item, row_count, is_real), extent.y, extent.z);
    from = row_address(source, at);
    Address to = row_address(target, at);
    vec4 total;
    if (KIND == STANDARDISE || KIND >= SUM) total = vec4(row_total());
    if (KIND == STANDARDISE || KIND == MEAN)
      total = pinned_product(total, reciprocal(vec4(extent.x * WIDTH)));
    if (KIND >= SUM) {
      if (is_real && MEMBER == 0u) store_float(to, 0u, canonical(total.x));
    } else {
      if (KIND == STANDARDISE) minus_mean = negated(total);
      float scale = row_factor();
      if (is_real) write_row(row_address(operand, at), to, scale);
    }
  }
  leave_mark(work.marks);
}
