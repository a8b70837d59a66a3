// An f32 operand as pairs of f16. Each row is scaled by a power of two that puts its largest magnitude in
// [2^14, 2^15). An element is then a high f16, and a low one for what that leaves: 22 bits in all.
//
// A matrix starts with a record for each block of rows: the f32 scales that restore its rows, then the least
// count of large elements in any of them. Fragments follow as in packed_order.glsl, each high one before its
// low one.
const uint PAIR_BLOCK_ROWS = 32u;
const uint PAIR_RECORD_WORDS = 36u;

Address pair_record(Address matrix, uint block) { return advance(matrix, block * PAIR_RECORD_WORDS * 4u); }

Matrix pair_fragments(Address matrix, uint rows, uint unit_rows) {
  uint record_bytes = DIVIDE_UP(rows, PAIR_BLOCK_ROWS) * PAIR_RECORD_WORDS * 4u;
  return Matrix(advance(matrix, DIVIDE_UP(record_bytes, 128u) * 128u),
                wide_product(DIVIDE_UP(rows, unit_rows), uvec2(4u * unit_rows * UNIT_K, 0u)));
}
