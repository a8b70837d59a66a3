// Angles as fractions of a turn, in fixed point. Whole turns then fall away exactly, however many there are.
// An f32 angle of a million radians would be off by up to 0.03.

// 2^64 / (2 pi), as (low, high).
const uvec2 TURNS_PER_RADIAN = uvec2(0x9391054au, 0x28be60dbu);

// count * angle, in units of 2^-32 turns. The angle is below 2^32 in magnitude.
uint phase_of(int count, float angle) {
  uint bits = floatBitsToUint(angle), significand = (bits & 0x7fffffu) | 0x800000u;
  // The top 64 bits of the product of the significand and TURNS_PER_RADIAN.
  uvec2 low = wide_product(significand, uvec2(TURNS_PER_RADIAN.x, 0u));
  uvec2 high = wide_product(significand, uvec2(TURNS_PER_RADIAN.y, 0u));
  uvec2 turns =
      wide_sum(uvec2(high.x << 8, (high.y << 8) | (high.x >> 24)), uvec2((low.y << 8) | (low.x >> 24), 0u));
  int shift = 126 - int((bits >> 23) & 0xffu);
  if (shift == -32) turns = uvec2(0u, turns.x);
  if (shift < 0 && shift > -32)
    turns = uvec2(turns.x << -shift, (turns.y << -shift) | (turns.x >> (32 + shift)));
  if (shift >= 32) turns = uvec2(shift < 64 ? turns.y : 0u, 0u);
  if (shift > 0 && shift % 32 != 0)
    turns = uvec2((turns.x >> (shift % 32)) | (turns.y << (32 - shift % 32)), turns.y >> (shift % 32));
  uint phase = wide_product(uint(abs(count)), turns).y;
  return (count < 0) != (int(bits) < 0) ? 0u - phase : phase;
}

// Vulkan lets cos() and sin() be off by 2^-11. Within an eighth of a turn, these Taylor series are off by
// 3e-7.
vec2 cosine_and_sine(uint phase) {
  uint quarters = (phase + 0x20000000u) >> 30;
  int rest = int(phase - (quarters << 30));
#ifdef PORTABLE
  // The cosine's series, and the sine's.
  const vec2 SERIES[5] = vec2[](vec2(1.0 / 40320.0, 1.0 / 362880.0), vec2(-1.0 / 720.0, -1.0 / 5040.0),
                                vec2(1.0 / 24.0, 1.0 / 120.0), vec2(-1.0 / 2.0, -1.0 / 6.0), vec2(1.0));
  vec4 x = times(vec4(rest >> 6), 6.283185307179586 / 67108864.0), square = times(x, x),
       both = SERIES[0].xyxy;
  for (uint i = 1u; i < 5u; ++i) both = plus(times(both, square), SERIES[i].xyxy);
  float cosine = both.x, sine = times(both, x).y;
#else
  float x = float(rest) * (6.283185307179586 / 4294967296.0), square = x * x;
  float cosine = 1.0 + square * (-1.0 / 2.0 +
                                 square * (1.0 / 24.0 + square * (-1.0 / 720.0 + square * (1.0 / 40320.0))));
  float sine = x + x * square * (-1.0 / 6.0 + square * (1.0 / 120.0 + square * (-1.0 / 5040.0)));
#endif
  vec2 turn = (quarters & 1u) != 0u ? vec2(-sine, cosine) : vec2(cosine, sine);
  return quarters >= 2u ? -turn : turn;
}
