// Formats whose code is an index into a codebook (a grid), and stands for CODE_LENGTH weights: 4 or 8.
// CODEBOOK holds entries of 16 bits, each a digit for every weight. The format defines one of these, for four
// digits in four bytes:
//   LEVELS_OF(digits)         their magnitudes. Each octet of weights then has SIGN_BITS from
//                             SIGNS_BIT(sub_block, octet). If those are 7, the last sign is their parity
//   CODES_OF(digits, index)   their codes, where there are no signs. The index may have bits to spare
#define HAS_FINE_SCALES true
const uint CODEBOOK_ENTRIES = 4u * uint(CODEBOOK.length());
const uint CODE_QUADS = CODE_LENGTH / 4u, INDEX_BITS = LOW_BITS + HIGH_BITS;

#ifdef LEVELS_OF
// [entry][quad], as a byte for each weight.
shared uint codebook[CODEBOOK_ENTRIES * CODE_QUADS];
#ifdef MMA_F16
// Matrix units get small floats, which takes half the instructions of negating bytes. A byte is twice a
// magnitude, and has the sign of the byte before it on top. With the rest masked out, a half of the word is a
// subnormal f16.
#define STORED_LEVELS(levels) (2u * (levels))
#define F16_FACTOR 32768.0
#define F16_UNIT 256.0
#define F16_VALUE_EXPONENT 0u
uint f16_bits_of_codes(uint word, uint shift) { return word & 0x807f807fu; }
#else
#define STORED_LEVELS(levels) ((levels) + CODE_ZERO * 0x01010101u)
#endif
#else
#define SIGNS_BIT(sub_block, octet) 0u
// A byte holds a digit of each quad, so that the largest codebook takes 8 KiB.
shared uint codebook[CODEBOOK_ENTRIES];
#endif

// For prepacked weights a quad's middle bytes trade places, so that neighbours lie 16 bits apart.
#ifdef MMA_F16
const bool PAIRS_DIGITS = A_PACKED;
#else
const bool PAIRS_DIGITS = false;
#endif

uint digits_of(uint entry, uint quad) {
  const uint DIGIT_BITS = 16u / CODE_LENGTH, PAIR_MASK = (1u << 2u * DIGIT_BITS) - 1u;
  uint bits = entry >> (4u * DIGIT_BITS * quad);
  uint pairs = (bits & PAIR_MASK) | (((bits >> 2u * DIGIT_BITS) & PAIR_MASK) << (PAIRS_DIGITS ? 8u : 16u));
  uint firsts = ((1u << DIGIT_BITS) - 1u) * (PAIRS_DIGITS ? 0x00000101u : 0x00010001u);
  return (pairs & firsts) | (((pairs >> DIGIT_BITS) & firsts) << (PAIRS_DIGITS ? 16u : 8u));
}

void expand_word(uint word_index, uint word) {
  UNROLLED(side, 2u) {
    uint index = 2u * word_index + side, entry = word >> (16u * side);
#ifdef LEVELS_OF
    UNROLLED(quad, CODE_QUADS) {
      uint digits = digits_of(entry, quad);
      codebook[index * CODE_QUADS + quad] = STORED_LEVELS(LEVELS_OF(digits));
    }
#else
    codebook[index] = digits_of(entry, 0u) | (digits_of(entry, 1u) << 4);
#endif
  }
}

void expand_codebook() {
  [[dont_unroll]] for (uint i = THREAD; i < CODEBOOK_ENTRIES / 4u; i += THREADS) {
    uvec2 words = CODEBOOK[i];
    UNROLLED(j, 2u) expand_word(2u * i + j, words[j]);
  }
}

// From four sign bits to what codebook_codes() takes.
uint spread_signs(uint bits) {
#ifdef MMA_F16
  return ((bits & 7u) * 0x20408000u) | ((bits & 8u) << 4);
#else
  return four_bits(bits);
#endif
}

// The codes of one quad of an entry, one to a byte. Its index starts at bit `shift` of `word`, among other
// bits.
uint codebook_codes(uint word, uint shift, uint quad, uint signs) {
  // Counting bytes lets one shift and one mask give the whole address.
#ifdef LEVELS_OF
  uint byte =
      (moved(word, shift, 1u + CODE_QUADS) & ((CODEBOOK_ENTRIES - 1u) << (1u + CODE_QUADS))) | (4u * quad);
#ifdef MMA_F16
  return codebook[byte >> 2] | (signs & 0x80808080u);
#else
  // Subtracting one and flipping every bit negates a byte about 128.
  return (codebook[byte >> 2] - signs) ^ (signs * 0xffu);
#endif
#else
  uint byte = moved(word, shift, 2u) & ((CODEBOOK_ENTRIES - 1u) << 2), index = word >> shift;
  uint digits = (codebook[byte >> 2] >> (4u * quad)) & 0x0f0f0f0fu;
  return CODES_OF(digits, index);
#endif
}
