// The layout of prepacked quantized weights. Each panel of MMA_M rows is its code tiles, then its headers as
// [header][row]. A code tile is as many fragments along K as give each lane 32 codes, in the order in which
// the driver holds those fragments' elements: [piece][lane] of 16 bytes of low bits, then [lane] of high
// bits. Codes are stored after CODE_FLIP, and neighbours lie 16 bits apart so that they dequantize together.

const uint LANE_CODES = GREATER(MMA_M * MMA_K / LANES, 1u);  // Of one fragment.
const uint CODE_TILE_FRAGMENTS = GREATER(32u / LANE_CODES, 1u);
const uint CODE_TILE_K = CODE_TILE_FRAGMENTS * MMA_K;
const uint CODE_TILE_WORDS = LOW_BITS + HIGH_BITS;  // Of one lane.
const uint LOW_PIECES = LOW_BITS / 4u;
const uint CODE_TILE_BYTES = LANES * CODE_TILE_WORDS * 4u;

struct CodeTile {
  uint word[CODE_TILE_WORDS];
};

uint panel_code_bytes(uint k) { return DIVIDE_UP(k, CODE_TILE_K) * CODE_TILE_BYTES; }

// Where a pair of codes keeps its low or its high bits: the lane's word, and the bit in that word's low half.
uvec2 low_place(uint pair) { return uvec2(pair / (16u / LOW_BITS), pair % (16u / LOW_BITS) * LOW_BITS); }

uvec2 high_place(uint pair) {
  const uint PAIRS_PER_WORD = 16u / GREATER(HIGH_BITS, 1u);
  return uvec2(HIGH_BITS == 0u ? 0u : LOW_BITS + pair / PAIRS_PER_WORD, pair % PAIRS_PER_WORD * HIGH_BITS);
}

CodeTile load_code_tile(Address address, uint lane) {
  CodeTile code_tile;
  UNROLLED(piece, LOW_PIECES) {
    uvec4 words = Words4(address).at[piece * LANES + lane];
    UNROLLED(i, 4u) code_tile.word[4u * piece + i] = words[i];
  }
  uvec2 high = uvec2(0u);
  if (HIGH_BITS == 1u) high.x = Words(address).at[LOW_BITS * LANES + lane];
  if (HIGH_BITS == 2u) high = Words2(address).at[LOW_BITS / 2u * LANES + lane];
  UNROLLED(i, HIGH_BITS) code_tile.word[(LOW_BITS + i) % CODE_TILE_WORDS] = high[i];
  return code_tile;
}
