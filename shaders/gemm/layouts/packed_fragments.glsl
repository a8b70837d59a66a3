// The layout of a packed dense operand: a sequence of fragments, as [k][row]. Zeros pad the last fragment
// along K and fill one more, which is read for any k past the end. Inside a fragment each lane's elements lie
// together, in whatever order the driver keeps them, so they go from memory to the matrix units without
// passing through shared memory. The includer defines SIDE(name), SIDE(MMA_ROWS) and SIDE(IS_LEFT).

const uint SIDE(FRAGMENT_BYTES) = SIDE(MMA_ROWS) * MMA_K * MMA_ELEMENT_BYTES;
const uint SIDE(LANE_WORDS) = GREATER(SIDE(FRAGMENT_BYTES) / 4u / LANES, 1u);
// A lane's words are stored in pieces, [piece][lane], so that each load is contiguous over the subgroup.
const uint SIDE(PIECE_WORDS) = LESSER(SIDE(LANE_WORDS), 4u);
const uint SIDE(PIECES) = SIDE(LANE_WORDS) / SIDE(PIECE_WORDS);

// Without lane order, a fragment is stored as plain rows, which take the same space. Setting the bytes of an
// int8 B one by one halves a kernel's speed on an H200.
const bool SIDE(HAS_LANE_ORDER) = LANE_ORDER && (SIDE(IS_LEFT) || MMA_ELEMENT_BYTES != 1u)
                                      ? SIDE(PIECE_WORDS) >= 2u
                                      : false;

// Where a piece keeps one of its words. Any order is right; the matrix unit's own saves moving registers.
uint SIDE(stored_word)(uint word) {
  const bool SWAPS = SIDE(IS_LEFT) ? (SWAP_MIDDLE_WORDS ? SIDE(PIECE_WORDS) == 4u : false) : false;
  return SWAPS && (word == 1u || word == 2u) ? 3u - word : word;
}

const int SIDE(PLAIN_LAYOUT) = SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor
                                             : gl_CooperativeMatrixLayoutColumnMajor;

// `index` counts fragments from `address`.
SIDE(Fragment) SIDE(load_plain_fragment)(Address address, uint index) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, Words4(address).at, index * SIDE(FRAGMENT_BYTES) / 16u, MMA_K / MMA_RUN_LENGTH,
              SIDE(PLAIN_LAYOUT));
  return fragment;
}

Address SIDE(lane_address)(Address fragment) {
  return advance(fragment, gl_SubgroupInvocationID * SIDE(PIECE_WORDS) * 4u);
}

// `index` counts single lanes' pieces, and runs on into the following fragments.
uvec4 SIDE(load_piece)(Address lane, uint index) {
  return SIDE(PIECE_WORDS) == 4u ? Words4(lane).at[index] : Words2(lane).at[index].xyxy;
}

void SIDE(set_piece)(inout SIDE(Fragment) fragment, uint piece, uvec4 words) {
  // A driver whose fragments are not the size that was planned for gives NaN, never a wrong number.
  if (uint(fragment.length()) != SIDE(LANE_WORDS) * MMA_WORD_LENGTH) words = uvec4(0xffffffffu);
  UNROLLED(word, SIDE(PIECE_WORDS)) {
    MmaWord elements = mma_elements(words[SIDE(stored_word)(word)]);
    UNROLLED(e, MMA_WORD_LENGTH) fragment[(4u * piece + word) * MMA_WORD_LENGTH + e] = elements[e];
  }
}
