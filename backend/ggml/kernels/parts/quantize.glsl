// Quantizes one block of a type of blocks.glsl, with the scale that ggml's reference code would choose.

uint nearest_iq4_code(float x) {
  uint code = 0u;
  UNROLLED(i, 15u) code += x >= 0.5 * float(IQ4_VALUES[i] + IQ4_VALUES[i + 1u]) ? 1u : 0u;
  return code;
}

// `x` has been divided by the scale.
uint code_of(float x, uint type) {
  if (type == TYPE_Q8_0) return uint(int(roundEven(x))) & 0xffu;
  if (type == TYPE_IQ4_NL) return nearest_iq4_code(x);
  float lifted = x + (HAS_MINIMUM(type) ? 0.5 : CODE_COUNT(type) / 2.0 + 0.5);
  return uint(clamp(lifted, 0.0, CODE_COUNT(type) - 1.0));
}

void store_block(Address block, float values[BLOCK_LENGTH], uint type) {
  float least = values[0], most = values[0], extreme = 0.0;
  for (uint i = 0u; i < BLOCK_LENGTH; ++i) {
    least = min(least, values[i]);
    most = max(most, values[i]);
    if (abs(values[i]) > abs(extreme)) extreme = values[i];
  }
  float scale = extreme / (-CODE_COUNT(type) / 2.0);
  if (type == TYPE_Q8_0) scale = abs(extreme) / 127.0;
  if (type == TYPE_IQ4_NL) scale = extreme / float(IQ4_VALUES[0]);
  if (HAS_MINIMUM(type)) scale = (most - least) / (CODE_COUNT(type) - 1.0);
  float inverse = scale == 0.0 ? 0.0 : 1.0 / scale, origin = HAS_MINIMUM(type) ? least : 0.0;

  uint words[8] = uint[8](0u, 0u, 0u, 0u, 0u, 0u, 0u, 0u), fifth_bits = 0u;
  vec2 fit = vec2(0.0);
  for (uint i = 0u; i < BLOCK_LENGTH; ++i) {
    precise float scaled = (values[i] - origin) * inverse;
    uint code = code_of(scaled, type);
    if (type == TYPE_Q8_0) {
      words[i / 4u] |= code << (i % 4u * 8u);
    } else {
      words[i % 16u / 4u] |= (code & 15u) << (i % 4u * 8u + i / 16u * 4u);
      fifth_bits |= (code >> 4) << i;
    }
    if (type == TYPE_IQ4_NL) {
      float level = float(IQ4_VALUES[code]);
      fit += values[i] * values[i] * level * vec2(values[i], level);
    }
  }
  // Least squares, with each element weighted by its square.
  if (type == TYPE_IQ4_NL) scale = fit.y > 0.0 ? fit.x / fit.y : 0.0;

  store_bytes(block, f16_bits(scale), 2u);
  if (HAS_MINIMUM(type)) store_bytes(advance(block, 2u), f16_bits(least), 2u);
  if (HAS_FIFTH_BITS(type)) store_bytes(advance(block, CODES_OFFSET(type) - 4u), fifth_bits, 4u);
  for (uint i = 0u; i < (type == TYPE_Q8_0 ? 8u : 4u); ++i)
    store_bytes(advance(block, CODES_OFFSET(type) + 4u * i), words[i], 4u);
}
