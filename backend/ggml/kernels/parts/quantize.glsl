// Quantizes one block of TARGET_TYPE. 16-bit values often lie just between two codes, so every step rounds
// as ggml's does on x86. In each of these formats the header comes first, then any high bits, and the low
// bits last.
#include "arithmetic.glsl"
#include "formats/parts/iq4_values.glsl"

#ifdef PORTABLE
float exact_quotient(float x, float y) { return pinned_quotient(vec4(x), vec4(y)).x; }
// Codes are far below the limit, and NaN gives zero.
vec4 within_codes(vec4 x) { return where(are_nan(x), vec4(0.0), bounded(x, 1024.0)); }
#else
#include "division.glsl"
vec4 within_codes(vec4 x) { return clamp(x, -1024.0, 1024.0); }
#endif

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

// `x` has been divided by the scale.
uvec4 codes_of(vec4 x) {
  x = within_codes(x);
  // The sum has the nearest integer in its low bits.
  if (TARGET_TYPE == TYPE_Q8_0)
    return uvec4(clamp(floatBitsToInt(sum_of(x, vec4(12582912.0))) - 0x4b400000, -127, 127)) & 0xffu;
  if (TARGET_TYPE != TYPE_IQ4_NL)
    return uvec4(clamp(ivec4(sum_of(x, vec4(CODE_ZERO == 8u    ? 8.5
                                            : CODE_ZERO == 16u ? 16.5
                                                               : 0.5))),
                       0, int(LAST_CODE)));
  uvec4 codes = uvec4(0u);
  ivec4 halves = ivec4(floor(sum_of(x, x)));
  UNROLLED(i, 15u) codes += uvec4(greaterThanEqual(halves, ivec4(IQ4_VALUES[i] + IQ4_VALUES[i + 1u])));
  return codes;
}

// Least squares, with each element weighted by its square.
float fitted_scale(float values[SUB_BLOCK_LENGTH], uint words[8]) {
  vec4 fit = vec4(0.0);
  for (uint i = 0u; i < SUB_BLOCK_LENGTH; ++i) {
    uint bit = SPLIT_NIBBLE_BIT(0u, i);
    vec4 x = vec4(values[i]), level = vec4(IQ4_VALUES[(words[bit / 32u] >> (bit % 32u)) & 15u]);
    fit = sum_of(fit, product_of(product_of(product_of(x, x), level), vec4(x.x, level.xxx)));
  }
  return (floatBitsToUint(fit.y) << 1) != 0u ? as_stored(exact_quotient(fit.x, fit.y)) : 0.0;
}

void store_block(Address row, uint index, float values[SUB_BLOCK_LENGTH]) {
  float least = values[0], most = values[0], extreme = 0.0;
  uint amax = 0u;
  for (uint i = 0u; i < SUB_BLOCK_LENGTH; ++i) {
    if (is_less(values[i], least)) least = values[i];
    if (is_less(most, values[i])) most = values[i];
    uint size = floatBitsToUint(values[i]) & 0x7fffffffu;
    if (size > amax) extreme = values[i];
    amax = max(amax, size);
  }
  vec4 minus_origin = negated(vec4(least));
  float scale;
  if (TARGET_TYPE == TYPE_Q8_0) {
    scale = exact_quotient(uintBitsToFloat(amax), 127.0);
  } else if (TARGET_TYPE == TYPE_IQ4_NL) {
    scale = exact_quotient(extreme, float(IQ4_VALUES[0]));
  } else if (HAS_OFFSET) {
    scale = exact_quotient(as_stored(sum_of(vec4(most), minus_origin).x), float(LAST_CODE));
  } else {
    scale = exact_quotient(extreme, float(-int(CODE_ZERO)));
  }
  float inverse =
      TARGET_TYPE == TYPE_Q8_0 ? exact_quotient(127.0, uintBitsToFloat(amax)) : exact_quotient(1.0, scale);
  bool is_finite = amax < 0x7f800000u;
  // Against a zero that it can see, lavapipe 26.2 gets this wrong for extreme values, if LLVM optimises.
  if ((floatBitsToUint(scale) << 1) == work.first_item >> 31 || !is_finite) inverse = 0.0;

  uint words[8] = uint[8](0u, 0u, 0u, 0u, 0u, 0u, 0u, 0u), high_bits = 0u;
  for (uint first = 0u; first < SUB_BLOCK_LENGTH; first += 4u) {
    vec4 x = vec4(values[first], values[first + 1u], values[first + 2u], values[first + 3u]);
    uvec4 codes = codes_of(product_of(HAS_OFFSET ? sum_of(x, minus_origin) : x, vec4(inverse)));
    UNROLLED(e, 4u) {
      uint i = first + e, bit = LOW_BITS == 8u ? 8u * i : SPLIT_NIBBLE_BIT(0u, i);
      words[bit / 32u] |= (codes[e] & ((1u << LOW_BITS) - 1u)) << (bit % 32u);
      high_bits |= (codes[e] >> LOW_BITS) << i;
    }
  }
  if (TARGET_TYPE == TYPE_IQ4_NL) scale = fitted_scale(values, words);
  if (!is_finite) scale = least = NOT_A_NUMBER;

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

#ifndef PORTABLE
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
#endif
