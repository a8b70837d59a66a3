// How the matrix kernel applies common/row_scales.glsl. A packed dense operand brings its tops with it. Those
// of any other operand are known only once it has been read, so an item is first taken unscaled while they
// are watched. In the rare case that one does not fit, the item starts over in the checked loop, with scales.
//
// Where several dispatches or workgroups share the rows' k, the host runs two sweeps over them instead. The
// first leaves the tops in the workspace, and the second is the new start, or does nothing.

// Three flags follow the rows' words. An invocation has met a top that may not fit; a watched row is scaled;
// a packed row is scaled.
#define HAS_DOUBTS row_words[FLAGS_AT].x
#define HAS_SCALED_ROWS row_words[FLAGS_AT].y
#define HAS_SCALED_PACKED_ROWS row_words[FLAGS_AT].z

bool is_rescaling;

bool is_watched(uint row) { return row < TILE_M ? A_IS_WATCHED : B_IS_WATCHED; }

void set_root(uint row, uint top, bool is_packed) {
  uint root = restoring_root(top, row < TILE_M ? A_LEAST_TOP : LEAST_DENSE_TOP);
  ROW_WORD(row) = root;
  if (root == floatBitsToUint(1.0)) return;
  if (is_packed) {
    atomicOr(HAS_SCALED_PACKED_ROWS, 1u);
  } else {
    atomicOr(HAS_SCALED_ROWS, 1u);
  }
}

// Turns the watched rows' tops into roots, and says whether any of those rows is scaled.
bool choose_scales() {
  for (uint row = THREAD; row < ROW_WORDS; row += THREADS) {
    if (is_watched(row)) set_root(row, ROW_WORD(row), false);
  }
  barrier();
  return HAS_SCALED_ROWS != 0u;
}

// They follow the suspended sums.
Words suspended_tops_of(uint item) {
  uint suspended_items = args.step_count < args.part_steps ? item_count() : 0u;
  return Words(advance(suspended_sums_of(suspended_items), item, 4u * ROW_WORDS));
}

// Strands must agree on a row's scale, as they do where one workgroup takes them all.
uint suspended_top(Work work, uint item, uint row) {
  if (sweep() == SWEEP_ONLY || (sweep() == SWEEP_FIRST && !work.resumes)) return 0u;
  bool joins_parts = SPLITS_STRANDS && sweep() == SWEEP_SECOND;
  uint top = 0u, first = joins_parts ? item - item % STRANDS : item;
  for (uint i = 0u; i < (joins_parts ? STRANDS : 1u); ++i)
    top = max(top, suspended_tops_of(first + i).at[row]);
  return top;
}

void load_tops(Work work, uint item) {
  for (uint row = THREAD; row < ROW_WORDS; row += THREADS) {
    bool is_a = row < TILE_M;
    if (is_watched(row)) {
      if (CAN_SWEEP) ROW_WORD(row) = suspended_top(work, item, row);
    } else if (is_a ? A_HAS_STORED_TOPS : B_HAS_STORED_TOPS) {
      Tile tile = work.tile;
      Matrix packed = is_a ? A_source(work).matrix : B_source(work).matrix;
      uint rows = tile.k == 0u ? 0u : is_a ? tile.m : tile.n;
      set_root(row, stored_top(packed, is_a ? tile.row + row : tile.column + row - TILE_M, rows, tile.k),
               true);
    }
  }
}

const bool KNOWS_TOPS = WATCHES_ROWS || HAS_STORED_TOPS;
// Whether an item has no use for its tops before its last step.
const bool CHECKS_AT_END = HAS_CHAINS || RESUMABLE ? false : KNOWS_TOPS;

// Leaves the work without columns if a second sweep has nothing to do.
void begin_rows(inout Work work, uint item) {
  is_rescaling = false;
  if (!KNOWS_TOPS) return;
  A_clear_tops();
  B_clear_tops();
  // Otherwise the barriers of the first step order this before any flag is set.
  for (uint quad = THREAD; quad <= FLAGS_AT; quad += THREADS) row_words[quad] = uvec4(0u);
  if (!CAN_SWEEP && !HAS_STORED_TOPS) return;
  barrier();
  if (CHECKS_AT_END) return;
  load_tops(work, item);
  barrier();
  if (CAN_SWEEP && sweep() == SWEEP_SECOND) {
    is_rescaling = choose_scales();
    if (!is_rescaling) work.tile.n = 0u;
  }
}

void share_doubts() {
  bool fit = true;
  if (A_IS_WATCHED) fit = A_own_tops_fit(A_LEAST_TOP);
  if (B_IS_WATCHED) fit = B_own_tops_fit(LEAST_DENSE_TOP) && fit;
  if (!fit) atomicOr(HAS_DOUBTS, 1u);
  barrier();
}

// After the whole steps: whether no row is scaled so far.
bool all_rows_fit(Work work, uint item) {
  if (!CHECKS_AT_END) return false;
  if (HAS_STORED_TOPS) load_tops(work, item);
  share_doubts();
  return (HAS_DOUBTS | HAS_SCALED_PACKED_ROWS) == 0u;
}

// At the end of an item. Leaves the work without columns if a second sweep is to write its results.
bool must_start_over(inout Work work, uint item) {
  if (is_rescaling || !has_columns(work.tile)) return false;
  if (sweep() == SWEEP_ONLY) {
    share_doubts();
    if (HAS_DOUBTS == 0u) return false;
  }
  if (A_IS_WATCHED) A_gather_tops();
  if (B_IS_WATCHED) B_gather_tops();
  barrier();
  if (CAN_SWEEP && sweep() == SWEEP_FIRST) {
    for (uint row = THREAD; row < ROW_WORDS; row += THREADS) suspended_tops_of(item).at[row] = ROW_WORD(row);
    if (SPLIT || work.suspends) return false;
  }
  is_rescaling = choose_scales();
  if (sweep() == SWEEP_ONLY) return is_rescaling;
  if (is_rescaling) work.tile.n = 0u;
  return false;
}

// At the end of a chain, or of a part that has none. So every form of a fixed order rounds alike, even at the
// ends of f32's range.
void restore_sums() {
  if (!is_rescaling && !(HAS_STORED_TOPS && HAS_SCALED_PACKED_ROWS != 0u)) return;
  UNROLLED(i, REPEAT_M) {
    Accumulator row_roots = Accumulator(1.0);
    if (A_HAS_STORED_TOPS || (A_IS_WATCHED && is_rescaling)) {
      coopMatLoad(row_roots, row_words, (A_worker() * REPEAT_M + i) * UNIT_M / 4u, 0u,
                  gl_CooperativeMatrixLayoutColumnMajor);
    }
    UNROLLED(j, REPEAT_N) {
      Accumulator column_roots = Accumulator(1.0);
      if (B_HAS_STORED_TOPS || (B_IS_WATCHED && is_rescaling)) {
        coopMatLoad(column_roots, row_words, (TILE_M + (B_worker() * REPEAT_N + j) * UNIT_N) / 4u, 0u,
                    gl_CooperativeMatrixLayoutRowMajor);
      }
      precise Accumulator roots = row_roots * column_roots, restored = sums[i * REPEAT_N + j] * roots * roots;
      sums[i * REPEAT_N + j] = restored;
    }
  }
}
