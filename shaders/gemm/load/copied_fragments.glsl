// Copies packed B through shared memory, for tiles whose subgroups would each load the same fragments. They
// are copied as they lie, so there is no conversion and no bank conflict. Those of int8 lie as plain rows,
// which get the padding of a staged tile instead.

// In 16-byte words: a line is all the tile's fragments at one position along K.
const uint COPIED_LINE = GREATER(COPIED_SIZE / (GRID_K * FRAGMENTS_K), 1u);
const uint COPIED_RUNS = B_COPIED ? DIVIDE_UP(COPIED_SIZE, THREADS) : 1u;
const uint FRAGMENT_WORDS = B_FRAGMENT_BYTES / 16u, COPIED_ROW_WORDS = MMA_K / MMA_RUN_LENGTH;
const uint PADDED_STRIDE = STAGED_STRIDE(TILE_N, true);

uvec4 copied_runs[COPIED_RUNS];
Matrix copied_lines;
uint next_copied_line, last_copied_line, last_copied_word;

#ifdef HAS_CODEBOOK
// Where a lane's words lie once they are permuted. The exchange keeps the stores in different banks.
uint permuted_slot(uint index) { return index ^ ((index >> 2) & 2u); }

// Two neighbouring lanes have the first pairs and the second pairs of two quads of each of their columns.
void store_permuted_runs(uint first) {
  UNROLLED(i, COPIED_RUNS / 2u) {
    uint index = 2u * (i * THREADS + THREAD) - THREAD % 2u;
    uvec4 firsts = copied_runs[2u * i], seconds = copied_runs[(2u * i + 1u) % COPIED_RUNS];
    shared_memory[first + permuted_slot(index)] = uvec4(firsts.xz, seconds.xz).xzyw;
    shared_memory[first + permuted_slot(index + 2u)] = uvec4(firsts.yw, seconds.yw).xzyw;
  }
}
#endif

// The line and the word. These forms show the compiler which of the two all invocations share.
uvec2 own_place(uint i) {
#ifdef HAS_CODEBOOK
  uint pair = i / 2u * THREADS + THREAD, line_pairs = GREATER(COPIED_LINE / 2u, 1u);
  if (PERMUTES_K) return uvec2(pair / line_pairs, pair % line_pairs * 2u + i % 2u);
#endif
  if (COPIED_LINE % THREADS == 0u)
    return uvec2(i * THREADS / COPIED_LINE, i * THREADS % COPIED_LINE + THREAD);
  if (THREADS % COPIED_LINE == 0u)
    return uvec2(i * (THREADS / COPIED_LINE) + THREAD / COPIED_LINE, THREAD % COPIED_LINE);
  return uvec2((i * THREADS + THREAD) / COPIED_LINE, (i * THREADS + THREAD) % COPIED_LINE);
}

// With padding, neighbours take the same word of neighbouring rows, and so store to different banks.
uvec2 copied_place(uint i) {
  uvec2 place = own_place(i);
  if (!PADS_COPIES) return place;
  uint word = place.y % FRAGMENT_WORDS;
  return uvec2(place.x, place.y - word + word % MMA_N * COPIED_ROW_WORDS + word / MMA_N);
}

void start_copying(Source source) {
  uint first = source.first_row / MMA_N;
  copied_lines = Matrix(advance(source.matrix.address, first, B_FRAGMENT_BYTES), source.matrix.stride);
  next_copied_line = source.first_k / MMA_K;
  last_copied_line = DIVIDE_UP(source.end_k, MMA_K);
  last_copied_word = min(DIVIDE_UP(source.rows, MMA_N) - first, COPIED_LINE) * FRAGMENT_WORDS - 1u;
}

// Rows past the end are read as the last word, and k past the end as the fragments of zeros.
void read_copied_runs() {
  UNROLLED(i, COPIED_RUNS) {
    uvec2 place = copied_place(i);
    uint line = min(next_copied_line + place.x, last_copied_line);
    copied_runs[i] =
        Words4(advance(copied_lines.address, line, copied_lines.stride)).at[min(place.y, last_copied_word)];
  }
  next_copied_line += STEP_STRIDE / MMA_K;
}

void store_copied_runs(uint stage) {
#ifdef HAS_CODEBOOK
  if (PERMUTES_K) {
    store_permuted_runs(B_SHARED_START + stage * COPIED_STAGE);
    return;
  }
#endif
  UNROLLED(i, COPIED_RUNS) {
    uint index = i * THREADS + THREAD;
    if ((i + 1u) * THREADS > COPIED_SIZE && index >= COPIED_SIZE) continue;
    if (PADS_COPIES) {
      uvec2 place = copied_place(i);
      index = place.y / COPIED_ROW_WORDS * PADDED_STRIDE + place.x * COPIED_ROW_WORDS +
              place.y % COPIED_ROW_WORDS;
    }
    shared_memory[B_SHARED_START + stage * COPIED_STAGE + index] = copied_runs[i];
  }
}

B_Fragment copied_fragment(uint stage, uint row, uint k_index) {
  uint first = B_SHARED_START + stage * COPIED_STAGE +
               (grid_k() * FRAGMENTS_K + k_index) * (PADS_COPIES ? COPIED_ROW_WORDS : COPIED_LINE) +
               (B_grid_index() * B_FRAGMENTS + row) * (PADS_COPIES ? MMA_N * PADDED_STRIDE : FRAGMENT_WORDS);
  B_Fragment fragment = B_Fragment(MmaElement(0));
  if (!B_HAS_LANE_ORDER) {
    coopMatLoad(fragment, shared_memory, first, PADS_COPIES ? PADDED_STRIDE : COPIED_ROW_WORDS,
                B_PLAIN_LAYOUT);
    return fragment;
  }
  UNROLLED(piece, B_PIECES) {
    uint lane = gl_SubgroupInvocationID;
#ifdef HAS_CODEBOOK
    if (PERMUTES_K) lane = permuted_slot(lane);
#endif
    uvec4 words = shared_memory[first + (piece * LANES + lane) * B_PIECE_WORDS / 4u];
    B_set_piece(fragment, piece, B_PIECE_WORDS == 4u || lane % 2u == 0u ? words : words.zwzw);
  }
  return fragment;
}
