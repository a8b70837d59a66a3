// The split-f16 layout of an f32 operand. Each row is scaled by a power of two that puts its amax in [2^14,
// 2^15). An element is then a high f16, and a low one for the remainder: 22 bits in all.
//
// A matrix starts with a header for each block of rows: the f32 factors that unscale its rows, then the least
// count of large elements in any of them. Fragments follow as in packed_fragments.glsl, each high one before
// its low one.
const uint SPLIT_F16_BLOCK_ROWS = 32u;
const uint SPLIT_F16_HEADER_WORDS = 36u;

Address split_f16_header(Address matrix, uint block) {
  return advance(matrix, block * SPLIT_F16_HEADER_WORDS * 4u);
}

Matrix split_f16_fragments(Address matrix, uint rows, uint mma_rows) {
  uint header_bytes = DIVIDE_UP(rows, SPLIT_F16_BLOCK_ROWS) * SPLIT_F16_HEADER_WORDS * 4u;
  return Matrix(advance(matrix, DIVIDE_UP(header_bytes, 128u) * 128u),
                wide_product(DIVIDE_UP(rows, mma_rows), uvec2(4u * mma_rows * MMA_K, 0u)));
}
