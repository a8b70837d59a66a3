// The arithmetic of rope.comp at the level `run`.
float norm_factor_of(uint couples) {
  float squares = 0.0;
  for (uint couple = MEMBER; couple < couples; couple += TEAM) {
    vec2 x = load_couple(source_row, couple, SOURCE_TYPE);
    squares += dot(x, x);
  }
  return inversesqrt(team_sum(squares) / float(2u * couples) + epsilon);
}

vec2 normalised(vec2 x, vec2 weight) { return x * norm_scale * weight; }

vec2 turned(vec2 x, uint frequency) {
  ivec2 chosen = position_and_power(frequency);
  float theta = exp2(log2_theta_scale * float(chosen.y));
  if (HAS_FACTORS != 0u) theta /= load_float(factors, frequency);
  float kept =
      extrapolation * (1.0 - clamp((float(frequency) - uintBitsToFloat(RAMP_START)) / ramp_length, 0.0, 1.0));
  // mix() need not give its ends exactly.
  precise float stretch = frequency_scale * (1.0 - kept) + kept;
  vec2 turn =
      magnitude * cosine_and_sine(phase_of(IS_BACKWARD != 0u ? -chosen.x : chosen.x, theta * stretch));
  return vec2(x.x * turn.x - x.y * turn.y, x.x * turn.y + x.y * turn.x);
}
