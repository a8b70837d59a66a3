// Quantizes one block of TARGET_TYPE. 16-bit values often lie just between two codes, so every step rounds
// as ggml's does on x86. In each of these formats the header comes first, then any high bits, and the low
// bits last.
#include "division.glsl"
#include "formats/parts/iq4_values.glsl"

#define OF_TARGET(name)                     \
  (TARGET_TYPE == TYPE_Q4_0   ? q4_0_##name \
   : TARGET_TYPE == TYPE_Q4_1 ? q4_1_##name \
   : TARGET_TYPE == TYPE_Q5_0 ? q5_0_##name \
   : TARGET_TYPE == TYPE_Q5_1 ? q5_1_##name \
   : TARGET_TYPE == TYPE_Q8_0 ? q8_0_##name \
                              : iq4_nl_##name)

const uint BLOCK_BYTES = OF_TARGET(block_bytes), HEADER_BYTES = OF_TARGET(header_bytes);
const uint LOW_BITS = OF_TARGET(low_bits), HIGH_BITS = OF_TARGET(high_bits);
const uint CODE_ZERO = OF_TARGET(code_zero), LAST_CODE = (1u << (LOW_BITS + HIGH_BITS)) - 1u;
const bool HAS_OFFSET = FORMAT_HAS_OFFSET(TARGET_TYPE);
const uint HIGH_BYTES = SUB_BLOCK_LENGTH * HIGH_BITS / 8u, LOW_WORDS = SUB_BLOCK_LENGTH * LOW_BITS / 32u;
const int IQ4_VALUES[16] = CODE_VALUES;

uint nearest_iq4_code(float x) {
  uint code = 0u;
  UNROLLED(i, 15u) code += x >= 0.5 * float(IQ4_VALUES[i] + IQ4_VALUES[i + 1u]) ? 1u : 0u;
  return code;
}

// `x` has been divided by the scale.
uint code_of(float x) {
  if (TARGET_TYPE == TYPE_Q8_0) return uint(int(roundEven(x))) & 0xffu;
  if (TARGET_TYPE == TYPE_IQ4_NL) return nearest_iq4_code(x);
  precise float lifted = x + (float(CODE_ZERO) + 0.5);
  return uint(clamp(lifted, 0.0, float(LAST_CODE)));
}

void store_block(Address row, uint index, float values[SUB_BLOCK_LENGTH]) {
  float least = values[0], most = values[0], extreme = 0.0;
  for (uint i = 0u; i < SUB_BLOCK_LENGTH; ++i) {
    least = min(least, values[i]);
    most = max(most, values[i]);
    if (abs(values[i]) > abs(extreme)) extreme = values[i];
  }
  float scale;
  if (TARGET_TYPE == TYPE_Q8_0) {
    scale = exact_quotient(abs(extreme), 127.0);
  } else if (TARGET_TYPE == TYPE_IQ4_NL) {
    scale = exact_quotient(extreme, float(IQ4_VALUES[0]));
  } else {
    scale = HAS_OFFSET ? exact_quotient(most - least, float(LAST_CODE))
                       : exact_quotient(extreme, -float(CODE_ZERO));
  }
  float inverse = TARGET_TYPE == TYPE_Q8_0 ? exact_quotient(127.0, abs(extreme)) : exact_quotient(1.0, scale);
  if (scale == 0.0) inverse = 0.0;
  float origin = HAS_OFFSET ? least : 0.0;

  uint words[8] = uint[8](0u, 0u, 0u, 0u, 0u, 0u, 0u, 0u), high_bits = 0u;
  precise vec2 fit = vec2(0.0);
  for (uint i = 0u; i < SUB_BLOCK_LENGTH; ++i) {
    precise float scaled = (values[i] - origin) * inverse;
    uint code = code_of(scaled), bit = LOW_BITS == 8u ? 8u * i : SPLIT_NIBBLE_BIT(0u, i);
    words[bit / 32u] |= (code & ((1u << LOW_BITS) - 1u)) << (bit % 32u);
    high_bits |= (code >> LOW_BITS) << i;
    if (TARGET_TYPE == TYPE_IQ4_NL) {
      float level = float(IQ4_VALUES[code]);
      fit += values[i] * values[i] * level * vec2(values[i], level);
    }
  }
  // Least squares, with each element weighted by its square.
  if (TARGET_TYPE == TYPE_IQ4_NL) scale = fit.y > 0.0 ? exact_quotient(fit.x, fit.y) : 0.0;

  Address block = advance(row, index * BLOCK_BYTES);
  store_bytes(block, f16_bits(scale) | (f16_bits(least) << 16), HEADER_BYTES);
  if (HIGH_BITS != 0u) store_bytes(advance(block, HEADER_BYTES), high_bits, HIGH_BYTES);
  // The codes may start in the middle of a word. Only their ends then take atomics.
  Address codes = advance(block, HEADER_BYTES + HIGH_BYTES);
  Words aligned = Words(containing_word(codes));
  if (codes.x % 4u == 0u) {
    UNROLLED(i, LOW_WORDS) aligned.at[i] = words[i];
  } else {
    store_bytes(codes, words[0], 2u);
    UNROLLED(i, LOW_WORDS - 1u) aligned.at[i + 1u] = (words[i] >> 16) | (words[i + 1u] << 16);
    store_bytes(advance(codes, 4u * LOW_WORDS - 2u), words[LOW_WORDS - 1u] >> 16, 2u);
  }
}

// Q1_0 has each value's sign under their mean magnitude, and Q2_0 has -1, 0 or 1 under the largest. Either
// block is an f16 scale and four words of codes.
void store_long_block(Address row, uint index, Address values) {
  const uint QUADS = WIDTH / 4u, BITS = 128u / WIDTH;
  precise float scale = 0.0;
  for (uint quad = 0u; quad < QUADS; ++quad) {
    vec4 magnitudes = abs(load_quad(values, quad, SOURCE_TYPE));
    UNROLLED(i, 4u) scale = BITS == 1u ? scale + magnitudes[i] : max(scale, magnitudes[i]);
  }
  if (BITS == 1u) scale *= 1.0 / float(WIDTH);
  float inverse = scale == 0.0 ? 0.0 : exact_quotient(1.0, scale);

  Address block = advance(row, index * 18u);
  store_bytes(block, f16_bits(scale), 2u);
  for (uint word = 0u; word < 4u; ++word) {
    uint codes = 0u;
    for (uint quad = 0u; quad < QUADS / 4u; ++quad) {
      vec4 x = load_quad(values, word * QUADS / 4u + quad, SOURCE_TYPE);
      precise vec4 scaled = x * inverse;
      UNROLLED(i, 4u) {
        uint code = BITS == 1u ? uint(x[i] >= 0.0) : uint(scaled[i] > -0.5) + uint(scaled[i] >= 0.5);
        codes |= code << (BITS * (4u * quad + i));
      }
    }
    store_bytes(advance(block, 2u + 4u * word), codes, 4u);
  }
}
