// Loads and stores of C, D and the bias, at any element-aligned address.

Sum load_element(Address address, uint type) {
#ifdef SUM_F64
  return Sums(address).at[0];
#else
  if (type == TYPE_F32) return Sums(address).at[0];
  return widen_pair(Words(containing_word(address)).at[0] >> 8u * (address.x & 2u), type).x;
#endif
}

#ifdef HAS_16_BIT_STORAGE
layout(buffer_reference, buffer_reference_align = 2) buffer HalfWords { uint16_t at[]; };
void store_half_word(Address address, uint bits) { HalfWords(address).at[0] = uint16_t(bits); }
#else
// The word's other half may be another invocation's, or not ours at all.
void store_half_word(Address address, uint bits) {
  uint shift = 8u * (address.x & 2u);
  atomicAnd(Words(containing_word(address)).at[0], ~(0xffffu << shift));
  atomicOr(Words(containing_word(address)).at[0], bits << shift);
}
#endif

// Stores the first `count` of four consecutive elements.
void store_elements(Address address, Sum4 values, uint count, uint type) {
  if (TYPE_BYTES(type) == SUM_BYTES) {
    if (count == 4u && address.x % 16u == 0u) {
      Sums4(address).at[0] = values;
    } else {
      UNROLLED(i, 4u) if (i < count) Sums(address).at[i] = values[i];
    }
    return;
  }
  uvec2 words = uvec2(narrow_pair(vec2(values.xy), type), narrow_pair(vec2(values.zw), type));
  if (count == 4u && address.x % 8u == 0u) {
    Words2(address).at[0] = words;
  } else {
    UNROLLED(i, 4u) {
      if (i < count) store_half_word(advance(address, 2u * i), words[i / 2u] >> 16u * (i % 2u) & 0xffffu);
    }
  }
}
