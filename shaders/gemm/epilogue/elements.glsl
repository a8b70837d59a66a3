// The epilogue's loads and stores of C, D and the bias, at any element-aligned address.
#include "common/bytes.glsl"

layout(buffer_reference, buffer_reference_align = ACCUM_BYTES) buffer Values { Value at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Values4 { Value4 at[]; };

Value load_element(Address address, uint type) {
  if (TYPE_BYTES(type) == ACCUM_BYTES) return Values(address).at[0];
  uint word = Words(containing_word(address)).at[0] >> (8u * (address.x & 3u));
  return type == TYPE_I8 ? Value(bitfieldExtract(int(word), 0, 8)) : Value(widen_pair(word, type).x);
}

#ifdef HAS_16_BIT_STORAGE
layout(buffer_reference, buffer_reference_align = 2) buffer HalfWords { uint16_t at[]; };
void store_half_word(Address address, uint bits) { HalfWords(address).at[0] = uint16_t(bits); }
#else
void store_half_word(Address address, uint bits) { store_bytes(uvec2(address.x & ~1u, address.y), bits, 2u); }
#endif

// Each of these stores the first `count` of four consecutive elements.
void store_sums(Address address, Accum4 sums, uint count) {
  if (count == 4u && address.x % 16u == 0u) {
    Accums4(address).at[0] = sums;
  } else {
    UNROLLED(i, 4u)
      if (i < count) Accums(address).at[i] = sums[i];
  }
}

void store_halves(Address address, vec4 values, uint count, uint type) {
  uvec2 words = uvec2(narrow_pair(values.xy, type), narrow_pair(values.zw, type));
  if (count == 4u && address.x % 8u == 0u) {
    Words2(address).at[0] = words;
  } else {
    UNROLLED(i, 4u)
      if (i < count) store_half_word(advance(address, 2u * i), words[i / 2u] >> (16u * (i % 2u)));
  }
}

void store_elements(Address address, Value4 values, uint count, uint type) {
#ifdef ACCUMULATE_I32
  if (type == TYPE_F32) store_sums(address, floatBitsToInt(values), count);
  if (type == TYPE_I8) store_bytes(address, round_to_bytes(values), count);
#else
  if (TYPE_BYTES(type) == ACCUM_BYTES) store_sums(address, values, count);
#endif
  if (TYPE_BYTES(type) == 2u) store_halves(address, vec4(values), count, type);
}

// These two take four elements at an address that is a multiple of their bytes.
Value4 load_whole_quad(Address address, uint type) {
  if (type == TYPE_I8) {
    int word = int(Words(address).at[0]);
    return Value4(ivec4(word << 24, word << 16, word << 8, word) >> 24);
  }
  if (TYPE_BYTES(type) == ACCUM_BYTES) return Values4(address).at[0];
  uvec2 words = Words2(address).at[0];
  return Value4(widen_pair(words.x, type), widen_pair(words.y, type));
}

void store_whole_quad(Address address, Value4 values, uint type) {
#ifdef ACCUMULATE_I32
  if (type == TYPE_I8) Words(address).at[0] = round_to_bytes(values);
#endif
  if (TYPE_BYTES(type) == ACCUM_BYTES) Values4(address).at[0] = values;
  if (TYPE_BYTES(type) == 2u)
    Words2(address).at[0] = uvec2(narrow_pair(vec2(values.xy), type), narrow_pair(vec2(values.zw), type));
}
