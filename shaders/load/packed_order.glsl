// A packed operand is a sequence of fragments, [depth][row] in units, with zeros past the end of k.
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
