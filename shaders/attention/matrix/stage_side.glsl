// The part of staging.glsl that serves either the keys or the values.
const uint SIDE(PIECE_LENGTH) = SIDE(IS_QUANTIZED) ? 16u : 8u;
// Keys are padded with zeros to whole fragments. The columns that pad the values are never stored.
const uint SIDE(WHOLE_PIECES) = GREATER(SIDE(DIM) / SIDE(PIECE_LENGTH), 1u);
const uint SIDE(PIECES) = SIDE(START) == 0u ? SIDE(OCTETS) * 8u / SIDE(PIECE_LENGTH)
                                            : DIVIDE_UP(SIDE(DIM), SIDE(PIECE_LENGTH));
const uint SIDE(PLACES) = STEP * SIDE(PIECES), SIDE(LOADS) = DIVIDE_UP(SIDE(PLACES), THREADS);

Rows SIDE(source);
Piece SIDE(prefetched)[SIDE(LOADS)];

// Swaps the elements that dequantizing swaps. The queries follow the keys, and the sums are put back.
vec4 SIDE(in_order)(vec4 quad) { return SIDE(IS_QUANTIZED) ? quad.xzyw : quad; }

// The prefetch has no branch, because NVIDIA's compiler waits for a load where two paths meet. If the cache
// is not aligned, it reads the workspace instead.
void SIDE(locate)() { SIDE(source) = cache_is_aligned() ? SIDE(rows)() : Rows(args.slots, uvec2(0u)); }

void SIDE(prefetch)(uint first_key) {
  UNROLLED(i, SIDE(LOADS)) {
    uint place = i * THREADS + THREAD;
    if (SIDE(PLACES) % THREADS != 0u) place = min(place, SIDE(PLACES) - 1u);
    uint piece = min(place % SIDE(PIECES), SIDE(WHOLE_PIECES) - 1u);
    SIDE(prefetched)
    [i] = SIDE(read_piece)(SIDE(row)(SIDE(source), first_key + place / SIDE(PIECES)),
                           piece * SIDE(PIECE_LENGTH), SIDE(PIECE_LENGTH));
  }
}

// Returns the flags that this piece gives its row.
uint SIDE(store_piece)(Piece piece, uint stage, uint place, uint row_flags, bool checks_elements) {
  uint first = place % SIDE(PIECES) * SIDE(PIECE_LENGTH);
  uint to = stage + SIDE(START) + place / SIDE(PIECES) * SIDE(STRIDE) + first / 8u;
  bool is_dropped = (SIDE(PIECES) * SIDE(PIECE_LENGTH) != SIDE(DIM) && first >= SIDE(DIM)) ||
                    (SIDE(START) != 0u && (row_flags & IS_NOT_FINITE) != 0u);
  if (!SIDE(IS_QUANTIZED)) {
    uvec4 words = uvec4(piece.low.word[0], piece.low.word[1], piece.low.word[2], piece.low.word[3]);
    staged[to] = is_dropped ? uvec4(0u) : words;
    return checks_elements ? flags_of_elements(words) : 0u;
  }
  const bool HAS_OFFSET = FORMAT_HAS_OFFSET(SIDE(TYPE));
  DecodedPiece decoded = SIDE(decode_piece)(piece, 16u);
  vec2 scale =
      vec2(decoded.scale, decoded.offset) * ((row_flags & IS_LARGE) != 0u ? 1.0 / LARGE_ROW_DIVISOR : 1.0);
  if (is_dropped) scale = vec2(0.0);
  UNROLLED(i, 2u) {
    staged[to + i] = uvec4(dequantize_to_halves(decoded.bytes[2u * i], scale, HAS_OFFSET),
                           dequantize_to_halves(decoded.bytes[2u * i + 1u], scale, HAS_OFFSET));
  }
  return flags_of_scale(decoded, HAS_OFFSET);
}

uint SIDE(store_shared)(uint stage, bool checks_elements) {
  uint flags = 0u;
  UNROLLED(i, SIDE(LOADS)) {
    uint place = i * THREADS + THREAD;
    if ((i + 1u) * THREADS <= SIDE(PLACES) || place < SIDE(PLACES))
      flags |= SIDE(store_piece)(SIDE(prefetched)[i], stage, place, 0u, false);
  }
  if (!SIDE(IS_QUANTIZED) && checks_elements) {
    UNROLLED(i, SIDE(LOADS)) {
      Span span = SIDE(prefetched)[i].low;
      flags |= flags_of_elements(uvec4(span.word[0], span.word[1], span.word[2], span.word[3]));
    }
  }
  return flags;
}

// The first pass finds each row's flags, and the second stages it by them.
void SIDE(stage_carefully)(uint stage, uint first_key, bool is_first_pass) {
  [[dont_unroll]] for (uint place = THREAD; place < SIDE(PLACES); place += THREADS) {
    uint row = place / SIDE(PIECES), flags = is_first_pass ? 0u : row_flags[SIDE(FLAGS) + row];
    if (!is_first_pass && flags == 0u) continue;
    uint piece = place % SIDE(PIECES);
    if (SIDE(IS_QUANTIZED)) piece = min(piece, SIDE(WHOLE_PIECES) - 1u);
    Piece loaded = SIDE(read_checked_piece)(SIDE(row)(SIDE(rows)(), first_key + row),
                                            piece * SIDE(PIECE_LENGTH), SIDE(PIECE_LENGTH));
    flags = SIDE(store_piece)(loaded, stage, place, flags, true);
    if (is_first_pass && flags != 0u) atomicOr(row_flags[SIDE(FLAGS) + row], flags);
  }
}
