// Reads and decodes a piece in the format that was just included, and then forgets that format's macros. It
// serves formats whose blocks are one sub-block, with neighbouring codes in neighbouring bytes.
#ifndef HIGH_BIT
#define HIGH_BIT(sub_block, i) 0u
#endif

// Any other block is aligned to 2 bytes, and its words may straddle two of memory's.
const bool NAMED(is_aligned) = BLOCK_BYTES % 4u == 0u;
#define ALIGNED(offset) (NAMED(is_aligned) ? (offset) : (offset) & ~3u)
#define WORD_AT(offset, low, high) (NAMED(is_aligned) ? (low) : word_at(offset, low, high))

// `first` is a multiple of `count`. Many pieces share the base, so each takes little 64-bit arithmetic.
Piece NAMED(read_piece)(Address base, uint row_offset, uint first, uint count) {
  Piece piece;
  piece.block = (base.x & 3u) + row_offset + first / SUB_BLOCK_LENGTH * BLOCK_BYTES;
  piece.first = first % SUB_BLOCK_LENGTH;
  base = containing_word(base);
  uint low = piece.block + LOW_BIT(0u, piece.first) / 8u, high = piece.block + HIGH_BIT(0u, 0u) / 8u;
  Words codes = Words(advance(base, ALIGNED(low)));
  UNROLLED(i, 4u) piece.words[0][i] = 4u * i < count ? codes.at[i] : 0u;
  // The last word is needed only at some addresses. At the others the one before it is read again.
  if (!NAMED(is_aligned)) piece.words[1].x = Words(base).at[(low + count - 1u) / 4u];
  if (HIGH_BITS != 0u) {
    piece.words[1].y = Words(base).at[high / 4u];
    if (!NAMED(is_aligned)) piece.words[1].z = Words(base).at[(high + 2u) / 4u];
  }
  piece.header = Words(base).at[(piece.block + HEADER_OFFSET) / 4u];
  return piece;
}

DecodedPiece NAMED(decode_piece)(Piece piece, uint count) {
  Header header;
  header.word[0] = WORD_AT(piece.block + HEADER_OFFSET, piece.header, 0u);
  vec2 scale = scale_and_offset(header, 0u);
  DecodedPiece decoded = DecodedPiece(uvec4(0u), CODE_FLIP, CODE_ZERO, scale.x, scale.y);
  Span low, high;
  high.word[0] = WORD_AT(piece.block + HIGH_BIT(0u, 0u) / 8u, piece.words[1].y, piece.words[1].z);
  UNROLLED(quad, 4u) {
    if (4u * quad >= count) break;
    uint next = 4u * quad + 4u < count ? piece.words[0][min(quad + 1u, 3u)] : piece.words[1].x;
    low.word[0] = WORD_AT(piece.block + LOW_BIT(0u, 0u) / 8u, piece.words[0][quad], next);
    uint codes = four_fields(low, 4u, 0u, LOW_BIT(0u, piece.first) % 8u, 8u, LOW_BITS);
    if (HIGH_BITS != 0u) codes |= four_fields(high, 4u, 4u * quad, piece.first, 1u, HIGH_BITS) << LOW_BITS;
#ifdef CODE_VALUES
    UNROLLED(i, 4u) decoded.bytes[quad] |= code_bytes[(codes >> (8u * i)) & 0xffu] << (8u * i);
    decoded.zero = 128u;
#else
    decoded.bytes[quad] = codes;
#endif
  }
  return decoded;
}

#ifdef CODE_VALUES
// A barrier must come between this and the first piece that is decoded.
void NAMED(prepare)() {
  if (THREAD == 0u)
    UNROLLED(code, 16u) code_bytes[code] = uint(CODE_VALUES[code] + 128);
}
#undef CODE_VALUES
#endif

#undef ALIGNED
#undef WORD_AT
#undef LOW_BIT
#undef HIGH_BIT
#undef NAMED
