// A split-f16 GEMM multiplies f32 inputs on matrix units, as a high and a low f16 each. Two kernels with the
// same tiles share it. The matrix kernel takes the tiles for which that is accurate, and the scalar kernel
// takes the rest, from the f32 inputs. The two side arrays are the split forms of A and of B.
#include "gemm/layouts/split_f16.glsl"

// Numbered as SplitF16Role in host/ops/gemm/shader_interface.h.
const bool IS_SPLIT_F16 = SPLIT_F16_ROLE == 1u;

uint min_large_count(Address matrix, uint first_row, uint end_row) {
  uint least = 0xffffffffu;
  for (uint block = first_row / SPLIT_F16_BLOCK_ROWS; block * SPLIT_F16_BLOCK_ROWS < end_row; ++block)
    least = min(least, Words(split_f16_header(matrix, block)).at[SPLIT_F16_BLOCK_ROWS]);
  return least;
}

// Splitting loses bits only below 2^-16 of a row's amax. If this holds, a quarter of every sum's terms have
// two large factors, beside which that loss is less than one rounding.
bool split_f16_is_accurate(Tile tile) {
  uint a = min_large_count(locate_side_array(ARRAY_FIRST, tile), tile.row, min(tile.row + TILE_M, tile.m));
  uint b =
      min_large_count(locate_side_array(ARRAY_SECOND, tile), tile.column, min(tile.column + TILE_N, tile.n));
  return 4u * (a + b) >= 5u * tile.k;
}

// To the readers, the high and the low fragments are rows of their own.
Source split_f16_source(uint array, Tile tile, Source plain, uint mma_rows) {
  Source source = plain;
  source.matrix = split_f16_fragments(locate_side_array(array, tile), plain.rows, mma_rows);
  source.first_row = 2u * plain.first_row;
  source.rows = 2u * DIVIDE_UP(plain.rows, mma_rows) * mma_rows;
  return source;
}

float split_f16_scale(Address matrix, uint row) {
  return uintBitsToFloat(
      Words(split_f16_header(matrix, row / SPLIT_F16_BLOCK_ROWS)).at[row % SPLIT_F16_BLOCK_ROWS]);
}
