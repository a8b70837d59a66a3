// Packed quantized weights. Each panel of UNIT_M rows is its bundles of codes, then its headers as
// [header][row]. A bundle is as many fragments along k as give each lane 32 codes, in the order in which the
// driver holds those fragments' elements: [piece][lane] of 16 bytes of low bits, then [lane] of high bits.
// Codes are stored after CODE_FLIP, and neighbours lie 16 bits apart so that they decode together.

const uint LANE_CODES = GREATER(UNIT_M * UNIT_K / LANES, 1u);  // Of one fragment.
const uint BUNDLE_UNITS = GREATER(32u / LANE_CODES, 1u);
const uint BUNDLE_DEPTH = BUNDLE_UNITS * UNIT_K;
const uint BUNDLE_WORDS = LOW_BITS + HIGH_BITS;  // Of one lane.
const uint LOW_PIECES = LOW_BITS / 4u;
const uint BUNDLE_BYTES = LANES * BUNDLE_WORDS * 4u;

struct Bundle {
  uint word[BUNDLE_WORDS];
};

uint panel_code_bytes(uint depth) { return DIVIDE_UP(depth, BUNDLE_DEPTH) * BUNDLE_BYTES; }

// The word of a lane's bundle, and the bit in its low half, at which a pair of codes keeps its low or high
// bits.
uvec2 low_place(uint pair) { return uvec2(pair / (16u / LOW_BITS), pair % (16u / LOW_BITS) * LOW_BITS); }

uvec2 high_place(uint pair) {
  const uint PAIRS_A_WORD = 16u / GREATER(HIGH_BITS, 1u);
  return uvec2(HIGH_BITS == 0u ? 0u : LOW_BITS + pair / PAIRS_A_WORD, pair % PAIRS_A_WORD * HIGH_BITS);
}

Bundle load_bundle(Address address, uint lane) {
  Bundle bundle;
  UNROLLED(piece, LOW_PIECES) {
    uvec4 words = Words4(address).at[piece * LANES + lane];
    UNROLLED(i, 4u) bundle.word[4u * piece + i] = words[i];
  }
  uvec2 high = uvec2(0u);
  if (HIGH_BITS == 1u) high.x = Words(address).at[LOW_BITS * LANES + lane];
  if (HIGH_BITS == 2u) high = Words2(address).at[LOW_BITS / 2u * LANES + lane];
  UNROLLED(i, HIGH_BITS) bundle.word[(LOW_BITS + i) % BUNDLE_WORDS] = high[i];
  return bundle;
}
