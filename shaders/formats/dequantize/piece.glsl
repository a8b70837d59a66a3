// Reads and decodes a piece in the format that was just included, and then forgets that format's macros. It
// serves formats whose blocks are one sub-block, with neighbouring codes in neighbouring bytes.
#ifndef HIGH_BIT
#define HIGH_BIT(sub_block, i) 0u
#endif

const uint NAMED(alignment) = LESSER(ALIGNMENT_OF(BLOCK_BYTES), 4u);

// `first` is a multiple of `count`.
Piece NAMED(read_piece)(Address base, uint row_offset, uint first, uint count) {
  uint block = row_offset + first / SUB_BLOCK_LENGTH * BLOCK_BYTES;
  Piece piece;
  piece.first = first % SUB_BLOCK_LENGTH;
  piece.low = load_span_at(base, block + LOW_BIT(0u, piece.first) / 8u, count, NAMED(alignment));
  if (HIGH_BITS != 0u) piece.high = load_span_at(base, block + HIGH_BIT(0u, 0u) / 8u, 4u, NAMED(alignment));
  piece.header = load_span_at(base, block + HEADER_OFFSET, HEADER_BYTES, NAMED(alignment));
  return piece;
}

DecodedPiece NAMED(decode_piece)(Piece piece, uint count) {
  Header header;
  header.word[0] = span_word(piece.header, 0u, NAMED(alignment));
  vec2 scale = scale_and_offset(header, 0u);
  DecodedPiece decoded = DecodedPiece(uvec4(0u), scale.x, scale.y);
  UNROLLED(quad, count / 4u) {
    uint codes =
        four_fields(piece.low, NAMED(alignment), 32u * quad, LOW_BIT(0u, piece.first) % 8u, 8u, LOW_BITS);
    if (HIGH_BITS != 0u)
      codes |= four_fields(piece.high, NAMED(alignment), 4u * quad, piece.first, 1u, HIGH_BITS) << LOW_BITS;
#ifdef CODE_VALUES
    UNROLLED(i, 4u) decoded.bytes[quad] |= code_bytes[(codes >> (8u * i)) & 0xffu] << (8u * i);
#else
    decoded.bytes[quad] = (codes ^ (CODE_FLIP * 0x01010101u)) + (128u - CODE_ZERO) * 0x01010101u;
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

#undef LOW_BIT
#undef HIGH_BIT
#undef NAMED
