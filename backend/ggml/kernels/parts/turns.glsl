// Angles as fractions of a turn, in fixed point. Whole turns then fall away exactly, however many there are.
// An f32 angle of a million radians would be off by up to 0.03.

// 2^64 / (2 pi), as (low, high).
const uvec2 TURNS_PER_RADIAN = uvec2(0x9391054au, 0x28be60dbu);

// count * angle, in units of 2^-32 turns.
uint phase_of(int count, float angle) {
  const float WORD = 4294967296.0;
  precise float size = abs(angle), fraction = (size - floor(size)) * WORD;
  precise float rest = (fraction - floor(fraction)) * WORD;
  uvec2 turns = wide_product(uint(size), TURNS_PER_RADIAN);
  turns = wide_sum(turns, wide_product(uint(fraction), uvec2(TURNS_PER_RADIAN.y, 0u)));
  turns = wide_sum(turns, uvec2(wide_product(uint(fraction), uvec2(TURNS_PER_RADIAN.x, 0u)).y, 0u));
  turns = wide_sum(turns, uvec2(wide_product(uint(rest), uvec2(TURNS_PER_RADIAN.y, 0u)).y, 0u));
  uint phase = wide_product(uint(abs(count)), turns).y;
  return (count < 0) != (angle < 0.0) ? 0u - phase : phase;
}

// Vulkan lets cos() and sin() be off by 2^-11. Within an eighth of a turn, these Taylor series are off by
// 3e-7.
vec2 cosine_and_sine(uint phase) {
  uint quarters = (phase + 0x20000000u) >> 30;
  float x = float(int(phase - (quarters << 30))) * (6.283185307179586 / 4294967296.0), square = x * x;
  float cosine = 1.0 + square * (-1.0 / 2.0 +
                                 square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square * (1.0 / 40320.0))));
  float sine = x + x * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0)));
  vec2 turn = (quarters & 1u) != 0u ? vec2(-sine, cosine) : vec2(cosine, sine);
  return quarters >= 2u ? -turn : turn;
}
