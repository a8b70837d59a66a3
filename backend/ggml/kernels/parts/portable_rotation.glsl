// The arithmetic of rope.comp, by the portable definitions.
float norm_factor_of(uint couples) {
  uint amax = 0u;
  for (uint couple = MEMBER; couple < couples; couple += TEAM)
    amax = largest_of(amax, load_couple(source_row, couple, SOURCE_TYPE).xyxy);
  amax = team_largest(amax);
  uvec2 squares = uvec2(0u);
  for (uint couple = MEMBER; couple < couples; couple += TEAM) {
    squares = add_squares(squares, vec4(load_couple(source_row, couple, SOURCE_TYPE), 0.0, 0.0),
                          norm_exponent(amax, epsilon));
  }
  return pinned_norm_factor(team_total(squares), amax, 2u * couples, epsilon);
}

vec2 normalised(vec2 x, vec2 weight) {
  return canonical(pinned_product(pinned_product(x.xyxy, vec4(norm_scale)), weight.xyxy)).xy;
}

// YaRN's share of the frequency that is not scaled.
vec4 kept_share(uint frequency) {
  vec4 past = pinned_sum(vec4(frequency), negated(uintBitsToFloat(uvec4(RAMP_START))));
  vec4 ramp = bounded(at_least(pinned_product(past, reciprocal(vec4(ramp_length))), 0.0), 1.0);
  return pinned_product(plus(negated(ramp), 1.0), vec4(extrapolation));
}

vec2 pinned_turn(vec2 x, uint frequency) {
  ivec2 chosen = position_and_power(frequency);
  vec4 power = times(times(bounded(vec4(log2_theta_scale), 1e9), vec4(chosen.y)), 0.6931471805599453);
  vec4 theta = exp_of_number(power), stretch = vec4(frequency_scale);
  if (HAS_FACTORS != 0u) theta = pinned_quotient(theta, canonical(vec4(load_float(factors, frequency))));
  if (IS_YARN != 0u) {
    vec4 kept = kept_share(frequency);
    stretch = pinned_sum(pinned_product(stretch, pinned_sum(negated(kept), vec4(1.0))), kept);
  }
  theta = pinned_product(theta, stretch);
  vec2 turn = cosine_and_sine(phase_of(IS_BACKWARD != 0u ? -chosen.x : chosen.x, theta.x));
  if (!are_below(theta, 4294967296.0).x) turn = vec2(NOT_A_NUMBER);
  vec4 products = pinned_product(x.xyxy, pinned_product(turn.xyyx, vec4(magnitude)));
  return canonical(pinned_sum(products.xzxz, vec2(negated(products).y, products.w).xyxy)).xy;
}

vec2 turned(vec2 x, uint frequency) {
  vec2 y;
  DEVICE_FIRST(y = pinned_turn(x, frequency))
  return y;
}
