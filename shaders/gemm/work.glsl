// Turns the number of a work item into a tile, a range of steps and the addresses of its operands.
// A dispatch covers a range of tiles with any number of workgroups; an item is one part of k of one tile.
#define HAS_WORK

// Laid out as GemmWord in host/ops/gemm/shader_interface.h.
layout(push_constant) uniform Arguments {
  Address a, b, c, d, bias, workspace, marks;
  uint a_pitch, b_pitch, c_pitch, d_pitch;
  uint m, n, k;  // In a grouped product, m is the number of groups.
  uint partials_offset;
  uvec2 alpha, beta;
  uint first_tile, tile_count;
  uint parts, part_steps;
  // The steps of each part that a RESUMABLE dispatch covers. The top two bits of the first are the sweep.
  uint first_step, step_count;
}
args;

#include "gemm/table.glsl"

// A zero that the compiler cannot see through.
uint hidden_zero() { return args.parts >> 16; }

// Numbered as Sweep in host/ops/gemm/shader_interface.h; see rescaling.glsl.
const uint SWEEP_ONLY = 0u, SWEEP_FIRST = 1u, SWEEP_SECOND = 2u;
#ifdef SCALES_ROWS
const bool SPLITS_STRANDS = SPLIT ? STRANDS != 0u : false;
const bool CAN_SWEEP = WATCHES_ROWS ? RESUMABLE || SPLITS_STRANDS : false;
#else
const bool CAN_SWEEP = false;
#endif

uint sweep() { return CAN_SWEEP ? args.first_step >> 30 : SWEEP_ONLY; }

struct Tile {
  // The batch; or the group; or, where columns are sorted, the expert.
  uint batch;
  uint row, column;
  uint m, n, k;  // Where its rows, columns and depth end. A tile with no columns is skipped.
};

// Tiles that run together form a band this tall, so that they share rows and columns in the last cache.
const uint BAND_TILES = GREATER(2048u / TILE_M, 1u);

Tile tile_of(uint batch, uint index, uint m, uint n, uint k) {
  uint tiles_m = DIVIDE_UP(m, TILE_M), tiles_n = DIVIDE_UP(n, TILE_N);
  if (tiles_n == 1u) return Tile(batch, index * TILE_M, 0u, m, n, k);
  uint band_top = index / tiles_n / BAND_TILES * BAND_TILES;
  uint height = min(BAND_TILES, tiles_m - band_top), in_band = index - band_top * tiles_n;
  return Tile(batch, (band_top + in_band % height) * TILE_M, in_band / height * TILE_N, m, n, k);
}

// An expert that does not exist has no depth, so its weights are never read and its sums are zero.
uint depth_of_expert(uint expert) { return expert < expert_count() ? args.k : 0u; }

Tile locate_tile(uint tile_in_dispatch) {
  uint index = args.first_tile + tile_in_dispatch, tiles_m = DIVIDE_UP(args.m, TILE_M);
  if (SCHEDULE == SCHEDULE_SINGLE) return tile_of(0u, index, args.m, args.n, args.k);
  if (SCHEDULE == SCHEDULE_GROUPED) {
    uint group = group_of_tile(index, args.m);
    return tile_of(group, index - group_word(group, GROUP_FIRST_TILE), group_word(group, GROUP_SIDES),
                   group_word(group, GROUP_SIDES + 1u), group_word(group, GROUP_SIDES + 2u));
  }
  if (SCHEDULE == SCHEDULE_SORTED) {
    uvec4 route = route_of(index / tiles_m);
    return Tile(route.x, index % tiles_m * TILE_M, route.y, args.m, route.z, depth_of_expert(route.x));
  }
  uint tiles = tiles_m * DIVIDE_UP(args.n, TILE_N), batch = index / tiles;
  return tile_of(batch, index % tiles, args.m, args.n,
                 SCHEDULE == SCHEDULE_ROUTED ? depth_of_expert(expert_of(batch)) : args.k);
}

const bool SKIPS_TILES = SCHEDULE == SCHEDULE_SORTED || CAN_SWEEP ? true : PAIRS_ROLE != 0u;
bool has_columns(Tile tile) { return !SKIPS_TILES || tile.column < tile.n; }

// `address` and `pitch` are those of the push constants, which the table may replace or extend.
Matrix locate_matrix(uint which, Address address, uint pitch, Tile tile) {
  if (SCHEDULE == SCHEDULE_SINGLE) return Matrix(address, uvec2(pitch, 0u));
  if (SCHEDULE == SCHEDULE_GROUPED) {
    return Matrix(group_pair(tile.batch, GROUP_ADDRESSES + 2u * which),
                  uvec2(group_word(tile.batch, GROUP_PITCHES + which), 0u));
  }
  Matrix matrix = Matrix(address, uvec2(pitch, pitch_high_word(which)));
  if (SCHEDULE != SCHEDULE_SORTED || which == MATRIX_A)
    matrix.address = wide_sum(address, batch_offset(which, tile.batch));
  return matrix;
}

Matrix locate_c(Tile tile) { return locate_matrix(MATRIX_C, args.c, args.c_pitch, tile); }
Matrix locate_d(Tile tile) { return locate_matrix(MATRIX_D, args.d, args.d_pitch, tile); }

// One of the two arrays that go with the inputs: group scales and zero points, or int8's row and column
// scales.
Address locate_side_array(uint which, Tile tile) {
  if (SCHEDULE == SCHEDULE_GROUPED) return group_pair(tile.batch, GROUP_ADDRESSES + 2u * which);
  return wide_sum(table_pair(SIDE_ADDRESSES + 2u * (which - ARRAY_FIRST)), batch_offset(which, tile.batch));
}

#ifdef HAS_PAIRS_ROLE
#include "gemm/split_f16.glsl"
#endif

struct Work {
  Tile tile;
  uint first_k, end_k;
  bool resumes, suspends;
  // With chains: the steps that follow first_k to end_k, counted chain by chain.
  uint next_step, end_step;
};

uint depth_of(Work work) { return has_columns(work.tile) ? work.end_k - min(work.first_k, work.end_k) : 0u; }

uint chain_steps() {
  return CHUNK_LENGTH != 0u ? CHUNK_LENGTH / TILE_K
         : SPLIT            ? args.part_steps
                            : args.part_steps / GREATER(STRANDS, 1u);
}

// Moves on to as much of the next chain as the item covers.
void take_chain(inout Work work) {
  uint chain = work.next_step / chain_steps(), skipped = work.next_step % chain_steps();
  uint steps = min(work.end_step - work.next_step, chain_steps() - skipped);
  work.first_k = chain * (CHUNK_LENGTH != 0u ? CHUNK_LENGTH : TILE_K) + skipped * STEP_STRIDE;
  work.end_k = steps == 0u ? 0u : min(work.first_k + (steps - 1u) * STEP_STRIDE + TILE_K, work.tile.k);
  work.next_step += steps;
}

uint item_count() { return SPLIT ? args.tile_count * args.parts : args.tile_count; }

Work locate_work(uint item) {
  Tile tile = locate_tile(SPLIT ? item / args.parts : item);
#ifdef HAS_PAIRS_ROLE
  if (PAIRS_ROLE != 0u && pairs_hold(tile) != MULTIPLIES_PAIRS) tile.n = 0u;
#endif
  uint first = 0u, last = DIVIDE_UP(tile.k, TILE_K);
  // Every strand has as many steps as the longest, some of which may lie past the end.
  if (STRANDS != 0u) last = (SPLIT ? STRANDS : 1u) * args.part_steps;
  if (SPLIT) {
    first = min(item % args.parts * args.part_steps, last);
    last = min(first + args.part_steps, last);
  }
  uint first_step = CAN_SWEEP ? args.first_step & 0x3fffffffu : args.first_step;
  if (RESUMABLE) {
    first = min(first + first_step, last);
    last = min(first + args.step_count, last);
  }
  return Work(tile, first * TILE_K, min(last * TILE_K, tile.k), RESUMABLE && first_step != 0u,
              RESUMABLE && first_step + args.step_count < args.part_steps, first, last);
}

Source A_source(Work work) {
  Tile tile = work.tile;
  Source source = Source(locate_matrix(MATRIX_A, args.a, args.a_pitch, tile), tile.row, tile.m, work.first_k,
                         work.end_k, tile.k, uvec2(0u), uvec2(0u));
  if (HAS_GROUP_ARRAYS) {
    source.scales = locate_side_array(ARRAY_FIRST, tile);
    source.zeros = locate_side_array(ARRAY_SECOND, tile);
  }
  return source;
}

Source B_source(Work work) {
  Tile tile = work.tile;
  return Source(locate_matrix(MATRIX_B, args.b, args.b_pitch, tile), tile.column, tile.n, work.first_k,
                work.end_k, tile.k, uvec2(0u), uvec2(0u));
}

// One item's partial sums lie as its tile does in D, each line padded to whole groups of four.
const uint TILE_LINES = D_M_MAJOR ? TILE_N : TILE_M;
const uint LINE_QUADS = DIVIDE_UP(D_M_MAJOR ? TILE_M : TILE_N, 4u);
const uint TILE_QUADS = TILE_LINES * LINE_QUADS;

Address partials_of(uint item) {
  return advance(advance(args.workspace, args.partials_offset), item, TILE_QUADS * 4u * SUM_BYTES);
}

// An item that takes all strands in turn folds each into a second set of sums.
const bool FOLDS = SPLIT ? false : STRANDS != 0u;
const uint TILE_SUMS = TILE_M * (WORKERS_N * REPEAT_N * UNIT_N) * WORKERS_K;

// Suspended accumulators follow the partial sums, in an order that is the kernel's own.
Address suspended_sums_of(uint item) {
  return advance(partials_of(SPLIT ? item_count() : 0u), item, (FOLDS ? 2u : 1u) * TILE_SUMS * SUM_BYTES);
}
