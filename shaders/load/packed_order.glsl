// A packed operand is a sequence of fragments, [depth][row] in units. Zeros fill the last unit of
// depth and one more, which stands for all depth past the end.
// Inside a fragment each lane's elements lie together, in whatever order the driver keeps them, so they
// go from memory to the matrix unit without passing through shared memory.
// The includer defines SIDE(name), SIDE(UNIT) and SIDE(IS_LEFT).

const uint SIDE(FRAGMENT_BYTES) = SIDE(UNIT) * UNIT_K * UNIT_ELEMENT_BYTES;
const uint SIDE(LANE_WORDS) = GREATER(SIDE(FRAGMENT_BYTES) / 4u / LANES, 1u);
// A lane's words are stored in pieces, [piece][lane], so that each load is contiguous over the subgroup.
const uint SIDE(PIECE_WORDS) = LESSER(SIDE(LANE_WORDS), 4u);
const uint SIDE(PIECES) = SIDE(LANE_WORDS) / SIDE(PIECE_WORDS);

// False where lanes hold copies of each other's elements, as on RDNA3. A fragment is then stored as
// plain rows, which takes the same space. The driver folds this to a constant.
bool SIDE(has_lane_order)() {
  SIDE(Fragment) fragment;
  return uint(fragment.length()) * LANES == SIDE(UNIT) * UNIT_K && SIDE(PIECE_WORDS) >= 2u;
}

const int SIDE(PLAIN_LAYOUT) =
    SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor : gl_CooperativeMatrixLayoutColumnMajor;

// `index` counts fragments from `address`.
SIDE(Fragment) SIDE(load_plain_fragment)(Address address, uint index) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, InputWords4(address).at, index * SIDE(FRAGMENT_BYTES) / 16u, UNIT_K / UNIT_RUN_LENGTH, SIDE(PLAIN_LAYOUT));
  return fragment;
}

Address SIDE(lane_address)(Address fragment) { return advance(fragment, gl_SubgroupInvocationID * SIDE(PIECE_WORDS) * 4u); }

// `index` counts pieces, and runs on into the following fragments.
uvec4 SIDE(load_piece)(Address lane, uint index) {
  return SIDE(PIECE_WORDS) == 4u ? InputWords4(lane).at[index * LANES] : InputWords2(lane).at[index * LANES].xyxy;
}

void SIDE(set_piece)(inout SIDE(Fragment) fragment, uint piece, uvec4 words) {
  UNROLLED(word, SIDE(PIECE_WORDS)) {
    UnitWord elements = unit_elements(words[word]);
    UNROLLED(e, UNIT_WORD_LENGTH) fragment[(4u * piece + word) * UNIT_WORD_LENGTH + e] = elements[e];
  }
}
