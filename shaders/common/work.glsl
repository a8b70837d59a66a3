// Turns the number of a work item into a tile, a range of steps and the addresses of its operands.
// A dispatch covers a range of tiles with any number of workgroups; an item is one part of k of one tile.

// Laid out as ProductWord in host/plan/shader_interface.h.
layout(push_constant) uniform Arguments {
  Address a, b, c, d, bias, workspace, marks;
  uint a_pitch, b_pitch, c_pitch, d_pitch;
  uint m, n, k;
  uint partials_offset;
  uvec2 alpha, beta;
  uint first_tile, tile_count;
  uint parts, part_steps;
  uint first_step, step_count;  // The steps of each part that a RESUMABLE dispatch covers.
}
args;

struct Tile {
  uint batch, row, column;
};

// Tiles that run together form a band this tall, so that they share rows and columns in the last cache.
const uint BAND_TILES = GREATER(2048u / TILE_M, 1u);

Tile locate_tile(uint tile_in_dispatch) {
  uint tiles_m = DIVIDE_UP(args.m, TILE_M), tiles_n = DIVIDE_UP(args.n, TILE_N);
  uint index = args.first_tile + tile_in_dispatch;
  uint batch = HAS_TABLE ? index / (tiles_m * tiles_n) : 0u;
  index -= batch * tiles_m * tiles_n;
  if (tiles_n == 1u) return Tile(batch, index * TILE_M, 0u);
  uint band_top = index / tiles_n / BAND_TILES * BAND_TILES;
  uint height = min(BAND_TILES, tiles_m - band_top), in_band = index - band_top * tiles_n;
  return Tile(batch, (band_top + in_band % height) * TILE_M, in_band / height * TILE_N);
}

const uint MATRIX_A = 0u, MATRIX_B = 1u, MATRIX_C = 2u, MATRIX_D = 3u;

// The table holds the inner batch count, the four pitches' high words, and then for each matrix its two
// batch strides and (D aside) its two divisors.
Matrix locate_matrix(uint which, Address address, uint pitch, uint batch) {
  if (!HAS_TABLE) return Matrix(address, uvec2(pitch, 0u));
  InputWords table = InputWords(args.workspace);
  uint row = 5u + 6u * which;
  uvec2 index = uvec2(batch % table.at[0], batch / table.at[0]);
  if (which != MATRIX_D) index /= uvec2(table.at[row + 4u], table.at[row + 5u]);
  address = advance(address, index.x, uvec2(table.at[row], table.at[row + 1u]));
  address = advance(address, index.y, uvec2(table.at[row + 2u], table.at[row + 3u]));
  return Matrix(address, uvec2(pitch, table.at[1u + which]));
}

Matrix locate_a(Tile tile) { return locate_matrix(MATRIX_A, args.a, args.a_pitch, tile.batch); }
Matrix locate_b(Tile tile) { return locate_matrix(MATRIX_B, args.b, args.b_pitch, tile.batch); }
Matrix locate_c(Tile tile) { return locate_matrix(MATRIX_C, args.c, args.c_pitch, tile.batch); }
Matrix locate_d(Tile tile) { return locate_matrix(MATRIX_D, args.d, args.d_pitch, tile.batch); }

struct Work {
  Tile tile;
  uint first_k, steps;
  bool resumes, suspends;
};

uint item_count() { return SPLIT ? args.tile_count * args.parts : args.tile_count; }

Work locate_work(uint item) {
  uint first = 0u, last = DIVIDE_UP(args.k, TILE_K);
  if (SPLIT) {
    first = item % args.parts * args.part_steps;
    last = min(first + args.part_steps, last);
  }
  if (RESUMABLE) {
    first = min(first + args.first_step, last);
    last = min(first + args.step_count, last);
  }
  return Work(locate_tile(SPLIT ? item / args.parts : item), first * TILE_K, last - first,
              RESUMABLE && args.first_step != 0u,
              RESUMABLE && args.first_step + args.step_count < args.part_steps);
}

// One item's partial sums lie as its tile does in D, each line padded to whole groups of four.
const uint TILE_LINES = D_M_MAJOR ? TILE_N : TILE_M;
const uint LINE_QUADS = DIVIDE_UP(D_M_MAJOR ? TILE_M : TILE_N, 4u);
const uint TILE_QUADS = TILE_LINES * LINE_QUADS;

Address partials_of(uint item) {
  return advance(advance(args.workspace, args.partials_offset), item, TILE_QUADS * 4u * SUM_BYTES);
}

// Suspended accumulators follow the partial sums, in an order that is the kernel's own.
Address suspended_sums_of(uint item) {
  return advance(partials_of(SPLIT ? item_count() : 0u), item, TILE_M * TILE_N * WORKERS_K * SUM_BYTES);
}
