// Loads one dense operand of the `matrix` family: staged through shared memory, or packed and loaded straight
// into registers. The includer defines what the two files below need, SIDE(FRAGMENTS) and SIDE(grid_index)().
#include "gemm/layouts/packed_fragments.glsl"
#include "gemm/load/staged_fragments.glsl"

// A step's fragments. Each is prefetched PREFETCH_DISTANCE fragments along K before its MMAs.
uvec4 SIDE(pieces)[FRAGMENTS_K * SIDE(FRAGMENTS) * SIDE(PIECES)];
SIDE(Fragment) SIDE(plain_fragments)[FRAGMENTS_K * SIDE(FRAGMENTS)];
Matrix SIDE(packed_cursor);
// The fragments along K that follow the cursor's. A step may end past the last, where the cursor then stays.
uint SIDE(fragments_left);

const bool SIDE(BYPASSES_SHARED) = SIDE(PACKED) ? !SIDE(COPIED) : false,
           SIDE(HAS_CHECKED_STEPS) = !SIDE(PACKED);

// In a kernel with a scheduling barrier, the workgroup shares A's cursor, which moves once a step. That takes
// fewer instructions, but on an H100 it makes f16's largest tile 10% slower.
const bool SIDE(SHARES_CURSOR) = SIDE(IS_LEFT) && CARRIES_OFFSETS && SIDE(HAS_LANE_ORDER);
const uint SIDE(PIECE_BYTES) = 4u * SIDE(PIECE_WORDS);
uint SIDE(own_piece);

void SIDE(advance_packed)(uint k_count) {
  uint possible = min(k_count, SIDE(fragments_left));
  uvec2 stride = SIDE(packed_cursor).stride;
  uvec2 distance = k_count != 1u ? wide_product(possible, stride) : possible != 0u ? stride : uvec2(0u);
  SIDE(packed_cursor).address = wide_sum(SIDE(packed_cursor).address, distance);
  SIDE(fragments_left) -= possible;
}

// A subgroup's last rows may lie past the operand's. It then reads the first rows of the next fragments along
// K, or the slack that follows every packed operand, and their accumulators are dropped.
void SIDE(start_packed)(Source source) {
  uint first = source.first_row / SIDE(MMA_ROWS);
  uint row = min(first + SIDE(grid_index)() * SIDE(FRAGMENTS), (source.rows - 1u) / SIDE(MMA_ROWS));
  Address address = advance(source.matrix.address, SIDE(SHARES_CURSOR) ? first : row, SIDE(FRAGMENT_BYTES));
  if (SIDE(SHARES_CURSOR)) {
    // The limits on invocations and on loads keep it this small, which the compiler cannot know.
    SIDE(own_piece) = ((row - first) * SIDE(PIECES) * LANES + gl_SubgroupInvocationID) & 0xffffu;
  } else if (SIDE(HAS_LANE_ORDER)) {
    address = SIDE(lane_address)(address);
  }
  SIDE(packed_cursor) = Matrix(address, source.matrix.stride);
  SIDE(fragments_left) = DIVIDE_UP(source.end_k, MMA_K);
  SIDE(advance_packed)(source.first_k / MMA_K + grid_k() * FRAGMENTS_K);
}

void SIDE(prefetch_fragments)(uint k_index) {
  Address address = SIDE(packed_cursor).address;
  uint first = k_index * SIDE(FRAGMENTS), skipped = 0u;
  if (SIDE(SHARES_CURSOR)) {
    skipped = SIDE(own_piece) +
              min(k_index, SIDE(fragments_left)) * (SIDE(packed_cursor).stride.x / SIDE(PIECE_BYTES));
    if (k_index == 0u) SIDE(own_piece) ^= opaque_zero();
  }
  if (SIDE(HAS_LANE_ORDER)) {
    UNROLLED(i, SIDE(FRAGMENTS) * SIDE(PIECES))
      SIDE(pieces)[first * SIDE(PIECES) + i] = SIDE(load_piece)(address, skipped + i * LANES);
  } else {
    UNROLLED(i, SIDE(FRAGMENTS)) SIDE(plain_fragments)[first + i] = SIDE(load_plain_fragment)(address, i);
  }
  uint passed = SIDE(SHARES_CURSOR) ? 0u : k_index;
  if (k_index + 1u == FRAGMENTS_K || !SIDE(SHARES_CURSOR))
    SIDE(advance_packed)(k_index + 1u < FRAGMENTS_K ? 1u : STEP_STRIDE / MMA_K - passed);
}

void SIDE(start)(Source source) {
  if (SIDE(BYPASSES_SHARED)) {
    SIDE(start_packed)(source);
    UNROLLED(k_index, PREFETCH_DISTANCE) SIDE(prefetch_fragments)(k_index);
  }
  if (!SIDE(PACKED)) SIDE(start_reading)(source);
}

// `row` and `k_index` count fragments within this subgroup's share of the step.
SIDE(Fragment) SIDE(fragment)(uint stage, uint row, uint k_index) {
  if (!SIDE(PACKED)) {
    return SIDE(staged_fragment)(stage, SIDE(grid_index)() * SIDE(FRAGMENTS) + row,
                                 grid_k() * FRAGMENTS_K + k_index);
  }
  uint index = k_index * SIDE(FRAGMENTS) + row;
  if (!SIDE(HAS_LANE_ORDER)) return SIDE(plain_fragments)[index];
  SIDE(Fragment) fragment = SIDE(Fragment)(MmaElement(0));
  UNROLLED(piece, SIDE(PIECES)) SIDE(set_piece)(fragment, piece, SIDE(pieces)[index * SIDE(PIECES) + piece]);
  return fragment;
}
