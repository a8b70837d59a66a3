// Reads pieces of the keys or of the values. It is included twice, with SIDE(name) as KEY_name and then as
// VALUE_name, so that each type is a constant by which the module is pruned.
const bool SIDE(IS_QUANTIZED) = IS_QUANTIZED(SIDE(TYPE));
const uint SIDE(ELEMENT_BYTES) = TYPE_BYTES(SIDE(TYPE));

// A piece that is not quantized must be aligned to its size, or to 16 bytes.
Piece SIDE(read_piece)(Address base, uint row_offset, uint first, uint count) {
  Piece piece;
  IN_FORMAT(SIDE(TYPE), piece, read_piece, (base, row_offset, first, count));
  if (!SIDE(IS_QUANTIZED)) {
    uint bytes = count * SIDE(ELEMENT_BYTES);
    uint offset = row_offset + first * SIDE(ELEMENT_BYTES);
    if (bytes == 8u) piece.words[0].xy = Words2(base).at[offset / 8u];
    if (bytes >= 16u) piece.words[0] = Words4(base).at[offset / 16u];
    if (bytes == 32u) piece.words[1] = Words4(base).at[offset / 16u + 1u];
  }
  return piece;
}

// Of row `cell` of a step, from an aligned cache. A key past the last repeats that one, and is hidden.
Piece SIDE(prefetch_piece)(Rows source, uint first_key, uint cell, uint first, uint count) {
  first_key = min(first_key, args.key_count - 1u);
  return SIDE(read_piece)(advance(source.first, first_key, source.stride.x),
                          min(cell, args.key_count - 1u - first_key) * source.stride.x, first, count);
}

// At any alignment and stride. Elements past the end of the row are zero.
Piece SIDE(read_checked_piece)(Rows rows, uint key, uint first, uint count) {
  Address row = advance(rows.first, min(key, args.key_count - 1u), rows.stride);
  if (SIDE(IS_QUANTIZED)) return SIDE(read_piece)(row, 0u, first, count);
  Piece piece;
  piece.words[0] = piece.words[1] = uvec4(0u);
  UNROLLED(i, 8u) {
    if (i >= count) break;
    Address element =
        advance(row, min(first + i, SIDE(DIM) - 1u), uvec2(SIDE(ELEMENT_LOW), SIDE(ELEMENT_HIGH)));
    uint bits = load_bits(element, SIDE(TYPE)), byte = i * SIDE(ELEMENT_BYTES);
    piece.words[byte / 16u][byte / 4u % 4u] |= (first + i < SIDE(DIM) ? bits : 0u) << (byte % 4u * 8u);
  }
  return piece;
}

DecodedPiece SIDE(decode_piece)(Piece piece, uint count) {
  DecodedPiece decoded;
  IN_FORMAT(SIDE(TYPE), decoded, decode_piece, (piece, count));
  return decoded;
}

// The first `count` elements, which are 4 or 8.
Octet SIDE(widen_piece)(Piece piece, uint count) {
  Octet octet;
  if (SIDE(IS_QUANTIZED)) {
    DecodedPiece decoded = SIDE(decode_piece)(piece, count);
    UNROLLED(i, 2u) octet.quad[i] = dequantize_quad(decoded, i, FORMAT_HAS_OFFSET(SIDE(TYPE)));
  } else if (SIDE(TYPE) == TYPE_F32) {
    UNROLLED(i, 2u) octet.quad[i] = uintBitsToFloat(piece.words[i]);
  } else {
    UNROLLED(i, 2u) {
      octet.quad[i] = vec4(widen_halves(piece.words[0][2u * i], SIDE(TYPE)),
                           widen_halves(piece.words[0][2u * i + 1u], SIDE(TYPE)));
    }
  }
  return octet;
}

// Not zero if any of the first four elements is not finite.
uint SIDE(non_finite_bits)(Piece piece) {
  if (SIDE(IS_QUANTIZED)) {
    DecodedPiece decoded = SIDE(decode_piece)(piece, 4u);
    return non_finite_bits(floatBitsToUint(vec4(decoded.scale, decoded.offset, 0.0, 0.0)), TYPE_F32);
  }
  return non_finite_bits(SIDE(TYPE) == TYPE_F32 ? piece.words[0] : uvec4(piece.words[0].xy, 0u, 0u),
                         SIDE(TYPE));
}
