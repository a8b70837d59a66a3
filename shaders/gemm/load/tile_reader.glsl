// Loads one dense operand's tile into registers, a step at a time, in any layout and at any alignment.
// Elements past the end of K read as zero. Rows past the end read as anything, since their accumulators are
// dropped. A line is contiguous in memory: a row if K_MAJOR, and otherwise all rows at one k.
//
// Included once for each operand, with SIDE(name) making that operand's names. The includer defines:
//   SIDE(ROWS)         rows of the tile
//   SIDE(RUN_LENGTH)   elements in a run
//   SIDE(RUNS)         runs that one invocation reads in a step
//   SIDE(place)(i)     the line, and the run within that line, of this invocation's run i

const uint SIDE(ELEMENT_BYTES) = TYPE_BYTES(SIDE(TYPE));
const uint SIDE(RUN_BYTES) = SIDE(RUN_LENGTH) * SIDE(ELEMENT_BYTES);
const uint SIDE(ALIGNMENT) = RUN_ALIGNMENT(SIDE(RUN_BYTES));

Run SIDE(runs)[SIDE(RUNS)];
Matrix SIDE(cursor);
uint SIDE(first_row);
uint SIDE(valid_rows);
uint SIDE(k_left);
// Whole steps take one aligned load a run, at offsets that are worked out once.
bool SIDE(can_prefetch);
uint SIDE(offsets)[SIDE(RUNS)];

// From the cursor to one of the tile's lines. Gathered lines are rows that lie anywhere.
uvec2 SIDE(line_offset)(uint line) {
#ifdef HAS_WORK
  if (SIDE(IS_GATHERED)) return gathered_offset(MATRIX_B, SIDE(first_row) + min(line, SIDE(valid_rows) - 1u));
#endif
  return wide_product(line, SIDE(cursor).stride);
}

void SIDE(start_reading)(Source source) {
  SIDE(cursor) = source.matrix;
  SIDE(first_row) = source.first_row;
  SIDE(valid_rows) = min(source.rows - source.first_row, SIDE(ROWS));
  SIDE(k_left) = source.end_k - source.first_k;
  bool is_gathered = false;
  uvec2 stride = source.matrix.stride;
#ifdef HAS_WORK
  is_gathered = SIDE(IS_GATHERED);
  if (is_gathered) stride = uvec2(table_word(GATHERED_OFFSET_BITS), 0u);
#endif
  uvec2 first = SIDE(K_MAJOR) ? uvec2(is_gathered ? 0u : source.first_row, source.first_k)
                              : uvec2(source.first_k, source.first_row);
  SIDE(cursor).address =
      advance(advance(source.matrix.address, first.x, source.matrix.stride), first.y, SIDE(ELEMENT_BYTES));

  bool aligned = (SIDE(cursor).address.x | stride.x) % SIDE(ALIGNMENT) == 0u;
  bool compact = stride.y == 0u && stride.x < (1u << 30) / (SIDE(K_MAJOR) ? SIDE(ROWS) : TILE_K);
  bool whole_runs = SIDE(K_MAJOR) || SIDE(valid_rows) % SIDE(RUN_LENGTH) == 0u;
  SIDE(can_prefetch) = SIDE(RUN_BYTES) >= 4u && aligned && compact && whole_runs;
  UNROLLED(i, SIDE(RUNS)) {
    uvec2 place = SIDE(place)(i);
    if (SIDE(K_MAJOR)) {
      place.x = min(place.x, SIDE(valid_rows) - 1u);
    } else {
      place.y = min(place.y, SIDE(valid_rows) / SIDE(RUN_LENGTH) - 1u);
    }
    SIDE(offsets)[i] = (SIDE(line_offset)(place.x).x + place.y * SIDE(RUN_BYTES)) / SIDE(ALIGNMENT);
  }
}

void SIDE(load_checked_runs)() {
  uint lines = SIDE(K_MAJOR) ? SIDE(valid_rows) : SIDE(k_left);
  uint length = SIDE(K_MAJOR) ? SIDE(k_left) : SIDE(valid_rows);
  UNROLLED(i, SIDE(RUNS)) {
    uvec2 place = SIDE(place)(i);
    uint first = place.y * SIDE(RUN_LENGTH);
    uint valid = place.x < lines && first < length ? min(length - first, SIDE(RUN_LENGTH)) : 0u;
    Address address =
        advance(wide_sum(SIDE(cursor).address, SIDE(line_offset)(place.x)), place.y * SIDE(RUN_BYTES));
    SIDE(runs)
    [i] = load_checked_run(address, valid * SIDE(ELEMENT_BYTES), SIDE(RUN_BYTES), SIDE(ELEMENT_BYTES));
  }
}

void SIDE(load_unchecked_runs)() {
  UNROLLED(i, SIDE(RUNS))
    SIDE(runs)[i] = load_aligned_run(SIDE(cursor).address, SIDE(offsets)[i], SIDE(RUN_BYTES));
}

void SIDE(next_step)() {
  uint k_length = SIDE(k_left) > STEP_STRIDE ? STEP_STRIDE : 0u;
  SIDE(cursor).address = SIDE(K_MAJOR) ? advance(SIDE(cursor).address, k_length * SIDE(ELEMENT_BYTES))
                                       : advance(SIDE(cursor).address, k_length, SIDE(cursor).stride);
  SIDE(k_left) -= k_length;
}

// For a whole step, if can_prefetch holds. The last step may be loaded any number of times.
void SIDE(prefetch)() {
  SIDE(load_unchecked_runs)();
  SIDE(next_step)();
#ifdef CAN_CARRY_OFFSETS
  if (CARRIES_OFFSETS)
    UNROLLED(i, SIDE(RUNS)) SIDE(offsets)[i] ^= opaque_zero();
#endif
}

// For any step.
void SIDE(load_checked)() {
  if (SIDE(can_prefetch) && SIDE(k_left) >= TILE_K) {
    SIDE(load_unchecked_runs)();
  } else {
    SIDE(load_checked_runs)();
  }
  SIDE(next_step)();
}
