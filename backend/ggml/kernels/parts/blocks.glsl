// Dequantizes the types that llama.cpp offers for its KV cache, numbered as in tensors.cpp. A block holds 32
// elements: an f16 scale, perhaps an f16 minimum, perhaps a word of fifth bits, and the codes. Element i + 16
// has the high half of the byte whose low half is element i's.
#include "formats/parts/iq4_values.glsl"
#include "runs.glsl"

const uint TYPE_Q4_0 = 16u, TYPE_Q4_1 = 17u, TYPE_Q5_0 = 18u, TYPE_Q5_1 = 19u, TYPE_Q8_0 = 20u;
const uint TYPE_IQ4_NL = 21u;
const uint BLOCK_LENGTH = 32u;
const int IQ4_VALUES[16] = CODE_VALUES;

#define IS_BLOCKS(type) ((type) >= TYPE_Q4_0)
#define HAS_MINIMUM(type) ((type) == TYPE_Q4_1 || (type) == TYPE_Q5_1)
#define HAS_FIFTH_BITS(type) ((type) == TYPE_Q5_0 || (type) == TYPE_Q5_1)
#define CODES_OFFSET(type) (2u + (HAS_MINIMUM(type) ? 2u : 0u) + (HAS_FIFTH_BITS(type) ? 4u : 0u))
#define BLOCK_BYTES(type) (CODES_OFFSET(type) + ((type) == TYPE_Q8_0 ? 32u : 16u))
#define CODE_COUNT(type) (HAS_FIFTH_BITS(type) ? 32.0 : 16.0)

uint load_two_half_words(Address address) {
  return load_half_word(address) | (load_half_word(advance(address, 2u)) << 16);
}

float block_scale(Address block) { return stored_halves(load_half_word(block)).x; }
float block_minimum(Address block) { return stored_halves(load_half_word(advance(block, 2u))).x; }

vec4 load_block_quad(Address row, uint quad, uint type) {
  Address block = advance(row, quad / 8u * BLOCK_BYTES(type));
  uint first = quad % 8u * 4u;
  float scale = block_scale(block);
  uint word =
      load_two_half_words(advance(block, CODES_OFFSET(type) + (type == TYPE_Q8_0 ? first : first % 16u)));
  if (type == TYPE_Q8_0) return scale * vec4((ivec4(word) << ivec4(24, 16, 8, 0)) >> 24);

  uvec4 codes = (uvec4(word) >> (uvec4(0u, 8u, 16u, 24u) + first / 16u * 4u)) & 15u;
  if (type == TYPE_IQ4_NL)
    return scale * vec4(IQ4_VALUES[codes.x], IQ4_VALUES[codes.y], IQ4_VALUES[codes.z], IQ4_VALUES[codes.w]);
  if (HAS_FIFTH_BITS(type)) {
    uint bits = load_two_half_words(advance(block, CODES_OFFSET(type) - 4u));
    codes |= ((uvec4(bits) >> (uvec4(0u, 1u, 2u, 3u) + first)) & 1u) << 4;
  }
  if (HAS_MINIMUM(type)) return scale * vec4(codes) + block_minimum(block);
  return scale * (vec4(codes) - CODE_COUNT(type) / 2.0);
}

// Four elements of a row of any type.
vec4 load_quad(Address row, uint quad, uint type) {
  if (IS_BLOCKS(type)) return load_block_quad(row, quad, type);
  return load_run(run_address(row, quad, type, 4u), type, 4u);
}
