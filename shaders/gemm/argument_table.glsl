// The argument table: what batched, routed and grouped GEMMs need beyond the push constants. It lies at the
// start of the workspace, and host/ops/gemm/arguments.cpp writes it. See also short_table.glsl.

// Numbered as Schedule in host/ops/gemm/shader_interface.h.
const uint SCHEDULE_SINGLE = 0u;   // One GEMM, and no table.
const uint SCHEDULE_BATCHED = 1u;  // Also for strides of 4 GiB or more, and for side arrays.
const uint SCHEDULE_ROUTED = 2u;   // Batches that each name the expert whose A they take.
const uint SCHEDULE_SORTED = 3u;   // Routed batches of one column each, gathered into tiles by expert.
const uint SCHEDULE_GROUPED = 4u;  // GEMMs of different shapes.

const uint MATRIX_A = 0u, MATRIX_B = 1u, MATRIX_C = 2u, MATRIX_D = 3u;
const uint ARRAY_BIAS = 4u, ARRAY_FIRST = 5u, ARRAY_SECOND = 6u, ARRAY_IDS = 7u;

uint table_word(uint index) { return Words(args.workspace).at[index]; }
uvec2 table_pair(uint index) { return uvec2(table_word(index), table_word(index + 1u)); }

// The table of a grouped GEMM has one entry for each group, in the order of their tiles.
const uint GROUP_WORDS = 28u;
const uint GROUP_FIRST_TILE = 0u, GROUP_SIZES = 1u, GROUP_ADDRESSES = 4u, GROUP_STRIDES = 18u,
           GROUP_SCALARS = 22u;

uint group_word(uint group, uint index) { return table_word(group * GROUP_WORDS + index); }
uvec2 group_pair(uint group, uint index) { return table_pair(group * GROUP_WORDS + index); }

// The test is at the loop's end: after one at its start, lavapipe runs the body once more with no lane
// active, and crashes there in the code that GPU-assisted validation adds to the load.
uint group_of_tile(uint tile, uint groups) {
  uint low = 0u, high = groups;
  do {
    uint middle = (low + high) / 2u;
    if (group_word(middle, GROUP_FIRST_TILE) <= tile) {
      low = middle;
    } else {
      high = middle;
    }
  } while (high - low > 1u);
  return low;
}

// The table of any other GEMM. A matrix's row of it is two batch strides and two divisors; D and the ids have
// no divisors. The words from SIDE_ADDRESSES on are written only where they are used.
const uint INNER_COUNT = 0u, STRIDE_HIGH_WORDS = 1u, MATRIX_ROWS = 5u;
const uint SIDE_ADDRESSES = 28u, SIDE_ROWS = 34u;
const uint EXPERT_COUNT = 50u, B_PERIOD = 51u, ROUTES_OFFSET = 52u, COLUMNS_OFFSET = 53u;
// The low bits that any gathered column's offset may have; all of them if an offset may pass 2^30.
const uint GATHERED_OFFSET_BITS = 54u;

const bool IS_ROUTED = SCHEDULE == SCHEDULE_ROUTED || SCHEDULE == SCHEDULE_SORTED;

#include "gemm/short_table.glsl"

uint inner_count() { return HAS_SHORT_TABLE ? short_inner_count() : table_word(INNER_COUNT); }
uint expert_count() { return HAS_SHORT_TABLE ? short_expert_count() : table_word(EXPERT_COUNT); }
uint b_period() { return HAS_SHORT_TABLE ? short_b_period() : table_word(B_PERIOD); }
uint stride_high_word(uint which) { return HAS_SHORT_TABLE ? 0u : table_word(STRIDE_HIGH_WORDS + which); }

uvec2 long_offset(uint which, uvec2 index) {
  uint row = which <= MATRIX_D ? MATRIX_ROWS + 6u * which : SIDE_ROWS + 6u * (which - ARRAY_FIRST);
  if (which != MATRIX_D && which != ARRAY_IDS) index /= table_pair(row + 4u);
  return wide_sum(wide_product(index.x, table_pair(row)), wide_product(index.y, table_pair(row + 2u)));
}

// A GEMM with a short table has no C and no side array. The matrix kernels inline every call, so saying that
// here keeps their modules small.
uvec2 strided_offset(uint which, uvec2 index) {
  if (!HAS_SHORT_TABLE) return long_offset(which, index);
  if (which == MATRIX_C || which == ARRAY_FIRST || which == ARRAY_SECOND) return uvec2(0u);
  return short_offset(which, index);
}

uvec2 batch_index(uint batch) { return uvec2(batch % inner_count(), batch / inner_count()); }

uint expert_of(uint batch) {
  Address ids = HAS_SHORT_TABLE ? short_ids() : table_pair(SIDE_ADDRESSES + 4u);
  return Words(wide_sum(ids, strided_offset(ARRAY_IDS, batch_index(batch)))).at[0];
}

// The second side array is B's scales in an int8 GEMM, and otherwise A's zero points.
bool follows_a(uint which) {
  return which == MATRIX_A || which == ARRAY_FIRST || (which == ARRAY_SECOND && HAS_WEIGHT_GROUP_ARRAYS);
}

uvec2 own_batch_index(uint which, uint batch) {
  uvec2 index = batch_index(batch);
  if (IS_ROUTED && (which == MATRIX_B || which == ARRAY_SECOND)) index.x %= b_period();
  return index;
}

// For an expert that does not exist, the offset is that of the last one.
uvec2 batch_offset(uint which, uint batch) {
  uvec2 index = own_batch_index(which, batch);
  if (follows_a(which)) {
    if (IS_ROUTED)
      index = uvec2(min(SCHEDULE == SCHEDULE_SORTED ? batch : expert_of(batch), expert_count() - 1u), 0u);
  }
  return strided_offset(which, index);
}

// The results of passes/route.comp: for each tile of columns its expert and its range of sorted columns, and
// for each sorted column its batch.
uvec4 route_of(uint column_tile) {
  return Words4(advance(args.workspace, table_word(ROUTES_OFFSET))).at[column_tile];
}

uvec2 gathered_offset(uint which, uint column) {
  uint batch = Words(advance(args.workspace, table_word(COLUMNS_OFFSET))).at[column];
  return long_offset(which, own_batch_index(which, batch));
}

const bool A_IS_GATHERED = false, B_IS_GATHERED = SCHEDULE == SCHEDULE_SORTED;
