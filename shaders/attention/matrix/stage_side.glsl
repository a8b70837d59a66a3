// The part of staging.glsl that serves either the keys or the values.
const uint SIDE(PIECE_LENGTH) = SIDE(IS_QUANTIZED) ? 16u : 8u;
// Keys are padded with zeros to whole fragments. The columns that pad the values are never stored.
const uint SIDE(WHOLE_PIECES) = GREATER(SIDE(DIM) / SIDE(PIECE_LENGTH), 1u);
const uint SIDE(PIECES) = SIDE(INDEX) == KEY_INDEX ? SIDE(OCTETS) * 8u / SIDE(PIECE_LENGTH)
                                                   : DIVIDE_UP(SIDE(DIM), SIDE(PIECE_LENGTH));
const uint SIDE(PLACES) = STEP * SIDE(PIECES), SIDE(LOADS) = DIVIDE_UP(SIDE(PLACES), THREADS);

Piece SIDE(prefetched)[SIDE(LOADS)];

// Swaps the elements that dequantizing swaps. The queries follow the keys, and the sums are put back.
vec4 SIDE(in_order)(vec4 quad) { return SIDE(IS_QUANTIZED) ? quad.xzyw : quad; }

void SIDE(prefetch)(uint step) {
  UNROLLED(i, SIDE(LOADS)) {
    uint place = i * THREADS + THREAD;
    if (SIDE(PLACES) % THREADS != 0u) place = min(place, SIDE(PLACES) - 1u);
    uint piece = place % SIDE(PIECES);
    if (SIDE(PIECES) != SIDE(WHOLE_PIECES)) piece = min(piece, SIDE(WHOLE_PIECES) - 1u);
    SIDE(prefetched)
    [i] = SIDE(prefetch_piece)(SIDE(source), first_key_of(step), place / SIDE(PIECES),
                               piece * SIDE(PIECE_LENGTH), SIDE(PIECE_LENGTH));
  }
}

// Returns the flags that a quantized piece gives its row.
uint SIDE(store_piece)(Piece piece, uint place, uint flags) {
  uint first = place % SIDE(PIECES) * SIDE(PIECE_LENGTH);
  uint to = SIDE(START) + place / SIDE(PIECES) * SIDE(STRIDE) + first / 8u;
  bool is_dropped = (SIDE(PIECES) * SIDE(PIECE_LENGTH) != SIDE(DIM) && first >= SIDE(DIM)) ||
                    (SIDE(INDEX) == VALUE_INDEX && (flags & IS_NOT_FINITE) != 0u);
  if (!SIDE(IS_QUANTIZED)) {
    staged[to] = is_dropped ? uvec4(0u) : piece.words[0];
    return 0u;
  }
  const bool HAS_OFFSET = FORMAT_HAS_OFFSET(SIDE(TYPE));
  DecodedPiece decoded = SIDE(decode_piece)(piece, SIDE(PIECE_LENGTH));
  vec2 scale =
      vec2(decoded.scale, decoded.offset) * ((flags & IS_LARGE) != 0u ? 1.0 / LARGE_ROW_DIVISOR : 1.0);
  if (is_dropped) scale = vec2(0.0);
  UNROLLED(i, SIDE(PIECE_LENGTH) / 8u) {
    staged[to + i] = uvec4(dequantize_to_halves(decoded, 2u * i, scale, HAS_OFFSET),
                           dequantize_to_halves(decoded, 2u * i + 1u, scale, HAS_OFFSET));
  }
  return flags_of_scale(decoded, HAS_OFFSET);
}

void SIDE(store_shared)(uint step) {
  uint flags = 0u;
  UNROLLED(i, SIDE(LOADS)) {
    uint place = i * THREADS + THREAD;
    if ((i + 1u) * THREADS <= SIDE(PLACES) || place < SIDE(PLACES))
      flags |= SIDE(store_piece)(SIDE(prefetched)[i], place, 0u);
  }
  if (SIDE(IS_QUANTIZED) && flags != 0u) irregular_steps[SIDE(INDEX)] = step;
}

// After the barrier that follows store_shared.
bool SIDE(needs_care)(uint step) {
  if (!SIDE(IS_QUANTIZED)) return !is_aligned;
  bool is_irregular = irregular_steps[SIDE(INDEX)] == step;
  return is_irregular || !is_aligned;
}

// The first pass finds each row's flags, and the second stages the rows that have any again.
void SIDE(stage_with_care)(uint step) {
  for (uint cell = THREAD; cell < STEP; cell += THREADS) row_flags[SIDE(INDEX) * STEP + cell] = 0u;
  [[dont_unroll]] for (uint pass = 0u; pass < 2u; ++pass) {
    barrier();
    [[dont_unroll]] for (uint place = THREAD; place < SIDE(PLACES); place += THREADS) {
      uint cell = place / SIDE(PIECES), flags = pass == 0u ? 0u : row_flags[SIDE(INDEX) * STEP + cell];
      if (pass == 0u || flags != 0u) {
        uint piece = place % SIDE(PIECES);
        if (SIDE(IS_QUANTIZED)) piece = min(piece, SIDE(WHOLE_PIECES) - 1u);
        Piece loaded = SIDE(read_checked_piece)(SIDE(rows)(), first_key_of(step) + cell,
                                                piece * SIDE(PIECE_LENGTH), SIDE(PIECE_LENGTH));
        flags = SIDE(store_piece)(loaded, place, flags);
        if (!SIDE(IS_QUANTIZED) && SIDE(INDEX) == VALUE_INDEX) flags = flags_of_elements(loaded.words[0]);
        if (pass == 0u && flags != 0u) atomicOr(row_flags[SIDE(INDEX) * STEP + cell], flags);
      }
    }
  }
  barrier();
}
