// One operand of the matrix kernel: staged through shared memory, or packed and read straight into
// registers. The includer defines what the two files below need, SIDE(REPEAT) and SIDE(worker)().
#include "gemm/load/packed_order.glsl"
#include "gemm/load/staged_fragments.glsl"

// A step's fragments. Each unit of depth is read UNITS_AHEAD units before it is multiplied.
uvec4 SIDE(pieces)[REPEAT_K * SIDE(REPEAT) * SIDE(PIECES)];
SIDE(Fragment) SIDE(plain_fragments)[REPEAT_K * SIDE(REPEAT)];
Matrix SIDE(packed_cursor);
// The units of depth that follow the cursor's. A step may end past the last, where the cursor then stays.
uint SIDE(units_left);

const bool SIDE(REFILLS) = SIDE(PACKED) ? !SIDE(COPIED) : false, SIDE(HAS_RAGGED_STEPS) = !SIDE(PACKED);

// In a kernel with a fence, A's cursor is the workgroup's and moves once a step. That takes fewer
// instructions; but on an H100, f16's largest tile is 10% slower so.
const bool SIDE(SHARES_CURSOR) = SIDE(IS_LEFT) && CARRIES_OFFSETS && SIDE(HAS_LANE_ORDER);
const uint SIDE(PIECE_BYTES) = 4u * SIDE(PIECE_WORDS);
uint SIDE(own_piece);

void SIDE(advance_packed)(uint units) {
  uint possible = min(units, SIDE(units_left));
  uvec2 pitch = SIDE(packed_cursor).pitch;
  uvec2 distance = units != 1u ? wide_product(possible, pitch) : possible != 0u ? pitch : uvec2(0u);
  SIDE(packed_cursor).address = wide_sum(SIDE(packed_cursor).address, distance);
  SIDE(units_left) -= possible;
}

// A subgroup's last rows may lie past the operand's. They are then the next unit of depth's first rows,
// or the slack that follows every packed operand, and their sums are dropped.
void SIDE(start_packed)(Source source) {
  uint first = source.first_row / SIDE(UNIT);
  uint row = min(first + SIDE(worker)() * SIDE(REPEAT), (source.rows - 1u) / SIDE(UNIT));
  Address address = advance(source.matrix.address, SIDE(SHARES_CURSOR) ? first : row, SIDE(FRAGMENT_BYTES));
  if (SIDE(SHARES_CURSOR)) {
    // The limits on invocations and on loads keep it this small, which the compiler cannot know.
    SIDE(own_piece) = ((row - first) * SIDE(PIECES) * LANES + gl_SubgroupInvocationID) & 0xffffu;
  } else if (SIDE(HAS_LANE_ORDER)) {
    address = SIDE(lane_address)(address);
  }
  SIDE(packed_cursor) = Matrix(address, source.matrix.pitch);
  SIDE(units_left) = DIVIDE_UP(source.end_k, UNIT_K);
  SIDE(advance_packed)(source.first_k / UNIT_K + worker_k() * REPEAT_K);
}

void SIDE(refill)(uint depth) {
  Address address = SIDE(packed_cursor).address;
  uint first = depth * SIDE(REPEAT), skipped = 0u;
  if (SIDE(SHARES_CURSOR)) {
    skipped =
        SIDE(own_piece) + min(depth, SIDE(units_left)) * (SIDE(packed_cursor).pitch.x / SIDE(PIECE_BYTES));
    if (depth == 0u) SIDE(own_piece) ^= hidden_zero();
  }
  if (SIDE(HAS_LANE_ORDER)) {
    UNROLLED(i, SIDE(REPEAT) * SIDE(PIECES))
      SIDE(pieces)[first * SIDE(PIECES) + i] = SIDE(load_piece)(address, skipped + i * LANES);
  } else {
    UNROLLED(i, SIDE(REPEAT)) SIDE(plain_fragments)[first + i] = SIDE(load_plain_fragment)(address, i);
  }
  uint passed = SIDE(SHARES_CURSOR) ? 0u : depth;
  if (depth + 1u == REPEAT_K || !SIDE(SHARES_CURSOR))
    SIDE(advance_packed)(depth + 1u < REPEAT_K ? 1u : STEP_STRIDE / UNIT_K - passed);
}

void SIDE(start)(Source source) {
  if (SIDE(REFILLS)) {
    SIDE(start_packed)(source);
    UNROLLED(depth, UNITS_AHEAD) SIDE(refill)(depth);
  }
  if (!SIDE(PACKED)) SIDE(start_reading)(source);
}

// `row` and `depth` count units within this subgroup's share of the step.
SIDE(Fragment) SIDE(fragment)(uint copy, uint row, uint depth) {
  if (!SIDE(PACKED)) {
    return SIDE(staged_fragment)(copy, SIDE(worker)() * SIDE(REPEAT) + row, worker_k() * REPEAT_K + depth);
  }
  uint index = depth * SIDE(REPEAT) + row;
  if (!SIDE(HAS_LANE_ORDER)) return SIDE(plain_fragments)[index];
  SIDE(Fragment) fragment = SIDE(Fragment)(UnitElement(0));
  UNROLLED(piece, SIDE(PIECES)) SIDE(set_piece)(fragment, piece, SIDE(pieces)[index * SIDE(PIECES) + piece]);
  return fragment;
}
