// How the matrix and dot2 kernels apply common/row_scales.glsl. A packed dense operand brings its rows' amax
// with it. For any other operand the amax is known only once it has been read, so an item first runs unscaled
// while it tracks the amax. In the rare case that a row does not fit f16, the item restarts in the checked
// loop, with scales.
//
// Where several dispatches or workgroups share a row's K, the host runs two attempts instead. The first
// leaves the amax in the workspace, and the second is the restart, or does nothing.

// Three flags follow the rows' words: an invocation has met an amax that may not fit; a tracked row is
// scaled; a packed row is scaled.
#define MAY_NEED_SCALES row_words[FLAGS_AT].x
#define HAS_SCALED_ROWS row_words[FLAGS_AT].y
#define HAS_SCALED_PACKED_ROWS row_words[FLAGS_AT].z

bool is_rescaling;

bool tracks_amax_of(uint row) { return row < TILE_M ? A_TRACKS_AMAX : B_TRACKS_AMAX; }

void set_root(uint row, uint amax, bool is_packed) {
  uint root = restoring_root(amax, row < TILE_M ? A_MIN_AMAX : MIN_DENSE_AMAX);
  ROW_WORD(row) = root;
  if (root == floatBitsToUint(1.0)) return;
  if (is_packed) {
    atomicOr(HAS_SCALED_PACKED_ROWS, 1u);
  } else {
    atomicOr(HAS_SCALED_ROWS, 1u);
  }
}

// Replaces each tracked row's amax by its restoring root, and says whether any of those rows is scaled.
bool choose_scales() {
  for (uint row = THREAD; row < ROW_WORDS; row += THREADS) {
    if (tracks_amax_of(row)) set_root(row, ROW_WORD(row), false);
  }
  barrier();
  return HAS_SCALED_ROWS != 0u;
}

// In the workspace, the amax values follow the suspended accumulators.
Words suspended_amaxes_of(uint item) {
  uint suspended_items = args.step_count < args.split_steps ? item_count() : 0u;
  return Words(advance(suspended_state_of(suspended_items), item, 4u * ROW_WORDS));
}

// Interleaved partial sums must agree on a row's scale, as they do where one workgroup computes them all.
uint suspended_amax(Work work, uint item, uint row) {
  if (attempt() == ATTEMPT_ONLY || (attempt() == ATTEMPT_FIRST && !work.resumes)) return 0u;
  bool joins_splits = SPLITS_INTERLEAVED && attempt() == ATTEMPT_SECOND;
  uint amax = 0u, first = joins_splits ? item - item % INTERLEAVE : item;
  for (uint i = 0u; i < (joins_splits ? INTERLEAVE : 1u); ++i)
    amax = max(amax, suspended_amaxes_of(first + i).at[row]);
  return amax;
}

void load_amax(Work work, uint item) {
  for (uint row = THREAD; row < ROW_WORDS; row += THREADS) {
    bool is_a = row < TILE_M;
    if (tracks_amax_of(row)) {
      if (HAS_TWO_ATTEMPTS) ROW_WORD(row) = suspended_amax(work, item, row);
    } else if (is_a ? A_HAS_STORED_AMAX : B_HAS_STORED_AMAX) {
      Tile tile = work.tile;
      Matrix packed = is_a ? A_source(work).matrix : B_source(work).matrix;
      uint rows = tile.k == 0u ? 0u : is_a ? tile.m : tile.n;
      set_root(row, stored_amax(packed, is_a ? tile.row + row : tile.column + row - TILE_M, rows, tile.k),
               true);
    }
  }
}

const bool KNOWS_AMAX = TRACKS_ROW_AMAX || HAS_STORED_AMAX;
// Whether an item needs no amax before its last step.
const bool CHECKS_AT_END = HAS_PARTIALS || RESUMABLE ? false : KNOWS_AMAX;

// Sets the tile's columns to zero, which skips it, if a second attempt has nothing to do.
void begin_rows(inout Work work, uint item) {
  is_rescaling = false;
  if (!KNOWS_AMAX) return;
  A_clear_amax();
  B_clear_amax();
  // Otherwise the barriers of the first step order this before any flag is set.
  for (uint quad = THREAD; quad <= FLAGS_AT; quad += THREADS) row_words[quad] = uvec4(0u);
  if (!HAS_TWO_ATTEMPTS && !HAS_STORED_AMAX) return;
  barrier();
  if (CHECKS_AT_END) return;
  load_amax(work, item);
  barrier();
  if (HAS_TWO_ATTEMPTS && attempt() == ATTEMPT_SECOND) {
    is_rescaling = choose_scales();
    if (!is_rescaling) work.tile.n = 0u;
  }
}

void vote_on_scaling() {
  bool fit = true;
  if (A_TRACKS_AMAX) fit = A_own_amax_fit(A_MIN_AMAX);
  if (B_TRACKS_AMAX) fit = B_own_amax_fit(MIN_DENSE_AMAX) && fit;
  if (!fit) atomicOr(MAY_NEED_SCALES, 1u);
  barrier();
}

// Called after the unchecked loop: whether no row needs a scale so far.
bool all_rows_fit(Work work, uint item) {
  if (!CHECKS_AT_END) return false;
  if (HAS_STORED_AMAX) load_amax(work, item);
  vote_on_scaling();
  return (MAY_NEED_SCALES | HAS_SCALED_PACKED_ROWS) == 0u;
}

// Called at the end of an item. Sets the tile's columns to zero if a second attempt is to write its results.
bool must_restart(inout Work work, uint item) {
  if (is_rescaling || !has_columns(work.tile)) return false;
  if (attempt() == ATTEMPT_ONLY) {
    vote_on_scaling();
    if (MAY_NEED_SCALES == 0u) return false;
  }
  if (A_TRACKS_AMAX) A_gather_amax();
  if (B_TRACKS_AMAX) B_gather_amax();
  barrier();
  if (HAS_TWO_ATTEMPTS && attempt() == ATTEMPT_FIRST) {
    for (uint row = THREAD; row < ROW_WORDS; row += THREADS)
      suspended_amaxes_of(item).at[row] = ROW_WORD(row);
    if (SPLIT_K || work.suspends) return false;
  }
  is_rescaling = choose_scales();
  if (attempt() == ATTEMPT_ONLY) return is_rescaling;
  if (is_rescaling) work.tile.n = 0u;
  return false;
}
