// Two kernels share a product of f32 inputs as pairs of f16, with the same tiles. The matrix kernel takes
// those whose rows and columns the pairs can hold, and the scalar kernel the rest, from the inputs
// themselves. The two side arrays are the pairs of A and of B.
#include "gemm/load/pair_order.glsl"

// Numbered as PairsRole in host/ops/gemm/shader_interface.h.
const bool MULTIPLIES_PAIRS = PAIRS_ROLE == 1u;

uint least_large_count(Address matrix, uint first_row, uint end_row) {
  uint least = 0xffffffffu;
  for (uint block = first_row / PAIR_BLOCK_ROWS; block * PAIR_BLOCK_ROWS < end_row; ++block)
    least = min(least, Words(pair_record(matrix, block)).at[PAIR_BLOCK_ROWS]);
  return least;
}

// A pair loses bits only below 2^-16 of its row's largest element. If this holds, a quarter of every sum's
// terms have two large factors, beside which that loss is less than one rounding.
bool pairs_hold(Tile tile) {
  uint a = least_large_count(locate_side_array(ARRAY_FIRST, tile), tile.row, min(tile.row + TILE_M, tile.m));
  uint b = least_large_count(locate_side_array(ARRAY_SECOND, tile), tile.column,
                             min(tile.column + TILE_N, tile.n));
  return 4u * (a + b) >= 5u * tile.k;
}

// To the readers, the high and the low fragments are rows of their own.
Source pair_source(uint array, Tile tile, Source plain, uint unit_rows) {
  Source source = plain;
  source.matrix = pair_fragments(locate_side_array(array, tile), plain.rows, unit_rows);
  source.first_row = 2u * plain.first_row;
  source.rows = 2u * DIVIDE_UP(plain.rows, unit_rows) * unit_rows;
  return source;
}

float pair_scale(Address matrix, uint row) {
  return uintBitsToFloat(Words(pair_record(matrix, row / PAIR_BLOCK_ROWS)).at[row % PAIR_BLOCK_ROWS]);
}
