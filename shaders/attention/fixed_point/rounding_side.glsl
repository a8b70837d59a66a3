// The part of rounding.glsl that serves either the keys or the values.
const uint SIDE(ROW_OCTETS) = DIVIDE_UP(SIDE(DIM), 8u);

// Of a piece of eight elements, as the bits of an f32.
uint SIDE(amax_of)(Piece piece) {
  if (SIDE(TYPE) != TYPE_F16 && SIDE(TYPE) != TYPE_BF16) {
    Octet octet = SIDE(widen_piece)(piece, 8u);
    return largest_of(largest_of(0u, octet.quad[0]), octet.quad[1]);
  }
  uvec4 sizes = max(piece.words[0] & 0x7fffu, (piece.words[0] >> 16) & 0x7fffu);
  return floatBitsToUint(widen_pair(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)), SIDE(TYPE)).x);
}

ivec4 SIDE(integers_of)(Piece piece, uint count, uint quad, uint field) {
  // The amax has shown whether they are finite.
  if (ROUNDS_TO_NEAREST && SIDE(TYPE) == TYPE_F16) {
    uvec4 words = piece.words[0];
    return integers_of(vec4(widen_finite_pair(words[2u * quad]), widen_finite_pair(words[2u * quad + 1u])),
                       field);
  }
  return integers_of(SIDE(widen_piece)(piece, count).quad[quad], field);
}
