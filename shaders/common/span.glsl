// Loads of quantized blocks. A span is up to 32 bytes at an address whose alignment is known. It is loaded as
// whole words and shifted into place only when it is used, so that nothing waits for a prefetch.
#ifndef SPAN_GLSL
#define SPAN_GLSL

struct Span {
  uint word[9];
  uint skipped;
};

Span load_span(Address address, uint bytes, uint alignment) {
  Span span;
  UNROLLED(i, 9u) span.word[i] = 0u;
  span.skipped = alignment < 4u ? address.x & 3u : 0u;
  if (alignment >= 8u) {
    UNROLLED(i, 4u) {
      if (alignment * i >= bytes) break;
      uvec4 words = alignment == 16u ? Words4(address).at[i] : Words2(address).at[i].xyxy;
      UNROLLED(j, 4u)
        if (4u * j < alignment) span.word[i * alignment / 4u + j] = words[j];
    }
    return span;
  }
  Words words = Words(alignment < 4u ? containing_word(address) : address);
  UNROLLED(i, 9u) {
    if (4u * i < bytes) {
      span.word[i] = words.at[i];
    } else if (4u * i < bytes + 4u - alignment) {
      // This word is needed only at some addresses. At the others the one before it is read again.
      span.word[i] = words.at[(span.skipped + bytes - 1u) / 4u];
    }
  }
  return span;
}

uint span_word(Span span, uint index, uint alignment) {
  uint low = span.word[index], high = span.word[index + 1u];
  if (alignment >= 4u) return low;
  if (alignment == 2u) return span.skipped != 0u ? (low >> 16) | (high << 16) : low;
  return (low >> (8u * span.skipped)) | ((high << 8u) << (24u - 8u * span.skipped));
}

// The four lowest bits, one to a byte.
uint four_bits(uint word) { return ((word & 15u) * 0x00204081u) & 0x01010101u; }

// Extracts four fields of `bits` bits, one to a byte. They lie `spacing` bits apart, from bit `first` +
// `shift` of a span.
uint four_fields(Span span, uint alignment, uint first, uint shift, uint spacing, uint bits) {
  uint word = span_word(span, first / 32u, alignment) >> (first % 32u + shift);
  uint mask = (1u << bits) - 1u;
  if (spacing == 8u) return word & (mask * 0x01010101u);
  if (spacing == 1u) return four_bits(word);
  if (spacing == 2u)
    return (((word & 0x33u) * 0x1001u) & 0x00030003u) | (((word & 0xccu) * 0x40040u) & 0x03000300u);
  uint fields = 0u;
  UNROLLED(i, 4u) fields |= ((word >> (i * spacing)) & mask) << (8u * i);
  return fields;
}
#endif
