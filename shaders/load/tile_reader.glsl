// Reads one operand's tile into registers, a step at a time, in any layout and at any alignment.
// Depth past the end reads as zero; rows past the end read as anything, since their sums are dropped.
//
// Included once for each operand, with SIDE(name) making that operand's names. The includer defines:
//   SIDE(ROWS)         rows of the tile
//   SIDE(RUN_LENGTH)   elements in a run
//   SIDE(RUNS)         runs that one invocation reads in a step
//   SIDE(place)(i)     the line, and the run within that line, of this invocation's run i

const uint SIDE(ELEMENT_BYTES) = TYPE_BYTES(SIDE(TYPE));
const uint SIDE(RUN_BYTES) = SIDE(RUN_LENGTH) * SIDE(ELEMENT_BYTES);
const uint SIDE(ALIGNMENT) = RUN_ALIGNMENT(SIDE(RUN_BYTES));

Run SIDE(runs)[STAGES * SIDE(RUNS)];
Matrix SIDE(cursor);
uint SIDE(valid_rows);
uint SIDE(depth_left);
// Whole steps take one aligned load a run, at offsets that are worked out once.
bool SIDE(is_regular);
uint SIDE(offsets)[SIDE(RUNS)];

void SIDE(start_reading)(Matrix matrix, uint first_row, uint rows, uint first_k, uint depth) {
  Address line = advance(matrix.address, SIDE(K_MAJOR) ? first_row : first_k, matrix.pitch);
  SIDE(cursor) = Matrix(advance(line, SIDE(K_MAJOR) ? first_k : first_row, SIDE(ELEMENT_BYTES)), matrix.pitch);
  SIDE(valid_rows) = min(rows - first_row, SIDE(ROWS));
  SIDE(depth_left) = depth - first_k;

  bool aligned = (SIDE(cursor).address.x | matrix.pitch.x) % SIDE(ALIGNMENT) == 0u;
  bool compact = matrix.pitch.y == 0u && matrix.pitch.x < (1u << 30) / (SIDE(K_MAJOR) ? SIDE(ROWS) : TILE_K);
  bool whole_runs = SIDE(K_MAJOR) || SIDE(valid_rows) % SIDE(RUN_LENGTH) == 0u;
  SIDE(is_regular) = SIDE(RUN_BYTES) >= 4u && aligned && compact && whole_runs;
  UNROLLED(i, SIDE(RUNS)) {
    uvec2 place = SIDE(place)(i);
    if (SIDE(K_MAJOR)) {
      place.x = min(place.x, SIDE(valid_rows) - 1u);
    } else {
      place.y = min(place.y, SIDE(valid_rows) / SIDE(RUN_LENGTH) - 1u);
    }
    SIDE(offsets)[i] = (place.x * matrix.pitch.x + place.y * SIDE(RUN_BYTES)) / SIDE(ALIGNMENT);
  }
}

void SIDE(read_ragged_step)(uint stage) {
  uint lines = SIDE(K_MAJOR) ? SIDE(valid_rows) : SIDE(depth_left);
  uint length = SIDE(K_MAJOR) ? SIDE(depth_left) : SIDE(valid_rows);
  UNROLLED(i, SIDE(RUNS)) {
    uvec2 place = SIDE(place)(i);
    uint first = place.y * SIDE(RUN_LENGTH);
    uint valid = place.x < lines && first < length ? min(length - first, SIDE(RUN_LENGTH)) : 0u;
    Address address = advance(advance(SIDE(cursor).address, place.x, SIDE(cursor).pitch), place.y * SIDE(RUN_BYTES));
    SIDE(runs)[stage * SIDE(RUNS) + i] =
        load_ragged_run(address, valid * SIDE(ELEMENT_BYTES), SIDE(RUN_BYTES), SIDE(ELEMENT_BYTES));
  }
}

void SIDE(read_step)(uint stage) {
  if (SIDE(is_regular) && SIDE(depth_left) >= TILE_K) {
    UNROLLED(i, SIDE(RUNS)) {
      SIDE(runs)[stage * SIDE(RUNS) + i] = load_aligned_run(SIDE(cursor).address, SIDE(offsets)[i], SIDE(RUN_BYTES));
    }
  } else {
    SIDE(read_ragged_step)(stage);
  }
  SIDE(cursor).address = SIDE(K_MAJOR) ? advance(SIDE(cursor).address, TILE_K * SIDE(ELEMENT_BYTES))
                                       : advance(SIDE(cursor).address, TILE_K, SIDE(cursor).pitch);
  SIDE(depth_left) -= TILE_K;
}
