// The push constants and the tile scheduler of the GEMM kernels, which turns the number of a work item into a
// tile, a range of steps and the addresses of its operands. An item is one split of K of one tile, and a
// dispatch covers a range of tiles with any number of workgroups.
#define HAS_WORK

// Laid out as GemmWord in host/ops/gemm/shader_interface.h.
layout(push_constant) uniform Arguments {
  Address a, b, c, d, bias, workspace, marks;
  uint a_stride, b_stride, c_stride, d_stride;
  uint m, n, k;  // In a grouped GEMM, m is the number of groups.
  uint partial_sums_offset;
  uvec2 alpha, beta;
  uint first_tile, tile_count;
  uint splits, split_steps;
  // The steps of each split that a RESUMABLE dispatch covers. The top two bits of the first are the attempt.
  uint first_step, step_count;
}
args;

#include "gemm/argument_table.glsl"

// A zero that the compiler cannot fold away.
uint opaque_zero() { return args.splits >> 16; }

// Numbered as Attempt in host/ops/gemm/shader_interface.h; see rescaling.glsl.
const uint ATTEMPT_ONLY = 0u, ATTEMPT_FIRST = 1u, ATTEMPT_SECOND = 2u;
#ifdef SCALES_ROWS
const bool SPLITS_INTERLEAVED = SPLIT_K ? INTERLEAVE != 0u : false;
const bool HAS_TWO_ATTEMPTS = TRACKS_ROW_AMAX ? RESUMABLE || SPLITS_INTERLEAVED : false;
#else
const bool HAS_TWO_ATTEMPTS = false;
#endif

uint attempt() { return HAS_TWO_ATTEMPTS ? args.first_step >> 30 : ATTEMPT_ONLY; }

struct Tile {
  // The batch; or the group; or, where columns are sorted, the expert.
  uint batch;
  uint row, column;
  uint m, n, k;  // Where its rows, columns and K end. A tile with no columns is skipped.
};

// Tile swizzling: tiles that run together form a band this tall, so that they share rows and columns in the
// last-level cache.
const uint BAND_TILES = GREATER(2048u / TILE_M, 1u);

Tile tile_of(uint batch, uint index, uint m, uint n, uint k) {
  uint tiles_m = DIVIDE_UP(m, TILE_M), tiles_n = DIVIDE_UP(n, TILE_N);
  if (tiles_n == 1u) return Tile(batch, index * TILE_M, 0u, m, n, k);
  uint band_start = index / tiles_n / BAND_TILES * BAND_TILES;
  uint height = min(BAND_TILES, tiles_m - band_start), in_band = index - band_start * tiles_n;
  return Tile(batch, (band_start + in_band % height) * TILE_M, in_band / height * TILE_N, m, n, k);
}

// An expert that does not exist has a K of zero, so its weights are never read and its sums are zero.
uint k_of_expert(uint expert) { return expert < expert_count() ? args.k : 0u; }

Tile locate_tile(uint tile_in_dispatch) {
  uint index = args.first_tile + tile_in_dispatch, tiles_m = DIVIDE_UP(args.m, TILE_M);
  if (SCHEDULE == SCHEDULE_SINGLE) return tile_of(0u, index, args.m, args.n, args.k);
  if (SCHEDULE == SCHEDULE_GROUPED) {
    uint group = group_of_tile(index, args.m);
    return tile_of(group, index - group_word(group, GROUP_FIRST_TILE), group_word(group, GROUP_SIZES),
                   group_word(group, GROUP_SIZES + 1u), group_word(group, GROUP_SIZES + 2u));
  }
  if (SCHEDULE == SCHEDULE_SORTED) {
    uvec4 route = route_of(index / tiles_m);
    return Tile(route.x, index % tiles_m * TILE_M, route.y, args.m, route.z, k_of_expert(route.x));
  }
  uint tiles = tiles_m * DIVIDE_UP(args.n, TILE_N), batch = index / tiles;
  return tile_of(batch, index % tiles, args.m, args.n,
                 SCHEDULE == SCHEDULE_ROUTED ? k_of_expert(expert_of(batch)) : args.k);
}

const bool SKIPS_TILES = SCHEDULE == SCHEDULE_SORTED || HAS_TWO_ATTEMPTS ? true : SPLIT_F16_ROLE != 0u;
bool has_columns(Tile tile) { return !SKIPS_TILES || tile.column < tile.n; }

// `address` and `stride` are those of the push constants, which the table may replace or extend.
Matrix locate_matrix(uint which, Address address, uint stride, Tile tile) {
  if (SCHEDULE == SCHEDULE_SINGLE) return Matrix(address, uvec2(stride, 0u));
  if (SCHEDULE == SCHEDULE_GROUPED) {
    return Matrix(group_pair(tile.batch, GROUP_ADDRESSES + 2u * which),
                  uvec2(group_word(tile.batch, GROUP_STRIDES + which), 0u));
  }
  Matrix matrix = Matrix(address, uvec2(stride, stride_high_word(which)));
  if (SCHEDULE != SCHEDULE_SORTED || which == MATRIX_A)
    matrix.address = wide_sum(address, batch_offset(which, tile.batch));
  return matrix;
}

Matrix locate_c(Tile tile) { return locate_matrix(MATRIX_C, args.c, args.c_stride, tile); }
Matrix locate_d(Tile tile) { return locate_matrix(MATRIX_D, args.d, args.d_stride, tile); }

// One of the two side arrays that go with the inputs: the scales and zero points of weight groups, or int8's
// row and column scales.
Address locate_side_array(uint which, Tile tile) {
  if (SCHEDULE == SCHEDULE_GROUPED) return group_pair(tile.batch, GROUP_ADDRESSES + 2u * which);
  return wide_sum(table_pair(SIDE_ADDRESSES + 2u * (which - ARRAY_FIRST)), batch_offset(which, tile.batch));
}

#ifdef HAS_SPLIT_F16_ROLE
#include "gemm/split_f16.glsl"
#endif

struct Work {
  Tile tile;
  uint first_k, end_k;
  bool resumes, suspends;
  // With HAS_PARTIALS: the item's steps that remain after end_k, numbered through one partial sum after
  // another.
  uint next_step, end_step;
};

uint k_length_of(Work work) {
  return has_columns(work.tile) ? work.end_k - min(work.first_k, work.end_k) : 0u;
}

uint partial_steps() {
  return CHUNK_LENGTH != 0u ? CHUNK_LENGTH / TILE_K
         : SPLIT_K          ? args.split_steps
                            : args.split_steps / GREATER(INTERLEAVE, 1u);
}

// Moves on to as much of the next partial sum as the item covers.
void next_partial(inout Work work) {
  uint partial = work.next_step / partial_steps(), skipped = work.next_step % partial_steps();
  uint steps = min(work.end_step - work.next_step, partial_steps() - skipped);
  work.first_k = partial * (CHUNK_LENGTH != 0u ? CHUNK_LENGTH : TILE_K) + skipped * STEP_STRIDE;
  work.end_k = steps == 0u ? 0u : min(work.first_k + (steps - 1u) * STEP_STRIDE + TILE_K, work.tile.k);
  work.next_step += steps;
}

uint item_count() { return SPLIT_K ? args.tile_count * args.splits : args.tile_count; }

Work locate_work(uint item) {
  Tile tile = locate_tile(SPLIT_K ? item / args.splits : item);
#ifdef HAS_SPLIT_F16_ROLE
  if (SPLIT_F16_ROLE != 0u && split_f16_is_accurate(tile) != IS_SPLIT_F16) tile.n = 0u;
#endif
  uint first = 0u, last = DIVIDE_UP(tile.k, TILE_K);
  // Every interleaved partial sum has as many steps as the longest, so some steps may lie past the end.
  if (INTERLEAVE != 0u) last = (SPLIT_K ? INTERLEAVE : 1u) * args.split_steps;
  if (SPLIT_K) {
    first = min(item % args.splits * args.split_steps, last);
    last = min(first + args.split_steps, last);
  }
  uint first_step = HAS_TWO_ATTEMPTS ? args.first_step & 0x3fffffffu : args.first_step;
  if (RESUMABLE) {
    first = min(first + first_step, last);
    last = min(first + args.step_count, last);
  }
  return Work(tile, first * TILE_K, min(last * TILE_K, tile.k), RESUMABLE && first_step != 0u,
              RESUMABLE && first_step + args.step_count < args.split_steps, first, last);
}

Source A_source(Work work) {
  Tile tile = work.tile;
  Source source = Source(locate_matrix(MATRIX_A, args.a, args.a_stride, tile), tile.row, tile.m, work.first_k,
                         work.end_k, tile.k, uvec2(0u), uvec2(0u));
  if (HAS_WEIGHT_GROUP_ARRAYS) {
    source.scales = locate_side_array(ARRAY_FIRST, tile);
    source.zeros = locate_side_array(ARRAY_SECOND, tile);
  }
  return source;
}

Source B_source(Work work) {
  Tile tile = work.tile;
  return Source(locate_matrix(MATRIX_B, args.b, args.b_stride, tile), tile.column, tile.n, work.first_k,
                work.end_k, tile.k, uvec2(0u), uvec2(0u));
}

// In split-K, an item's partial sums lie as its tile does in D, with each line padded to a multiple of four.
const uint TILE_LINES = D_M_MAJOR ? TILE_N : TILE_M;
const uint LINE_QUADS = DIVIDE_UP(D_M_MAJOR ? TILE_M : TILE_N, 4u);
const uint TILE_QUADS = TILE_LINES * LINE_QUADS;

Address partial_sums_of(uint item) {
  return advance(advance(args.workspace, args.partial_sums_offset), item, TILE_QUADS * 4u * ACCUM_BYTES);
}

// An item that computes all the interleaved partial sums in turn adds each to a second set of accumulators.
const bool KEEPS_TOTALS = SPLIT_K ? false : INTERLEAVE != 0u;
const uint TILE_ACCUMULATORS = TILE_M * (GRID_N * FRAGMENTS_N * MMA_N) * GRID_K;

// Suspended accumulators follow the partial sums, in an order that is the kernel's own.
Address suspended_state_of(uint item) {
  return advance(partial_sums_of(SPLIT_K ? item_count() : 0u), item,
                 (KEEPS_TOTALS ? 2u : 1u) * TILE_ACCUMULATORS * ACCUM_BYTES);
}
