// One operand of the matrix kernel: staged through shared memory, or packed and read straight into
// registers. The includer defines what the two files below need, SIDE(REPEAT) and SIDE(worker)().
#include "load/packed_order.glsl"
#include "load/staged_fragments.glsl"

const uint SIDE(STAGE_PIECES) = REPEAT_K * SIDE(REPEAT) * SIDE(PIECES);
uvec4 SIDE(pieces)[STAGES * SIDE(STAGE_PIECES)];
SIDE(Fragment) SIDE(plain_fragments)[STAGES * REPEAT_K * SIDE(REPEAT)];
Matrix SIDE(packed_cursor);

// A subgroup's last rows may lie past the operand's. They are then the next unit of depth's first rows,
// or the slack that follows every packed operand, and their sums are dropped.
void SIDE(start_packed)(Matrix matrix, uint first_row, uint rows, uint first_k) {
  uint row = min(first_row / SIDE(UNIT) + SIDE(worker)() * SIDE(REPEAT), (rows - 1u) / SIDE(UNIT));
  Address address = advance(matrix.address, first_k / UNIT_K + worker_k() * REPEAT_K, matrix.pitch);
  address = advance(address, row, SIDE(FRAGMENT_BYTES));
  if (SIDE(has_lane_order)()) address = advance(address, gl_SubgroupInvocationID * SIDE(PIECE_WORDS) * 4u);
  SIDE(packed_cursor) = Matrix(address, matrix.pitch);
}

void SIDE(read_packed_step)(uint stage) {
  UNROLLED(depth, REPEAT_K) {
    Address address = SIDE(packed_cursor).address;
    uint first = (stage * REPEAT_K + depth) * SIDE(REPEAT);
    if (SIDE(has_lane_order)()) {
      UNROLLED(i, SIDE(REPEAT) * SIDE(PIECES)) {
        SIDE(pieces)[first * SIDE(PIECES) + i] =
            SIDE(PIECE_WORDS) == 4u ? InputWords4(address).at[i * LANES] : InputWords2(address).at[i * LANES].xyxy;
      }
    } else {
      UNROLLED(i, SIDE(REPEAT)) {
        SIDE(Fragment) fragment;
        coopMatLoad(fragment, InputWords4(address).at, i * SIDE(FRAGMENT_BYTES) / 16u, UNIT_K / UNIT_RUN_LENGTH,
                    SIDE(PLAIN_LAYOUT));
        SIDE(plain_fragments)[first + i] = fragment;
      }
    }
    uint units = depth + 1u < REPEAT_K ? 1u : TILE_K / UNIT_K - depth;
    SIDE(packed_cursor).address = advance(address, units, SIDE(packed_cursor).pitch);
  }
}

void SIDE(start)(Matrix matrix, uint first_row, uint rows, uint first_k) {
  if (SIDE(PACKED)) {
    SIDE(start_packed)(matrix, first_row, rows, first_k);
  } else {
    SIDE(start_reading)(matrix, first_row, rows, first_k, args.k);
  }
}

// `row` and `depth` count units within this subgroup's share of the step.
SIDE(Fragment) SIDE(fragment)(uint stage, uint copy, uint row, uint depth) {
  if (!SIDE(PACKED)) {
    return SIDE(staged_fragment)(copy, SIDE(worker)() * SIDE(REPEAT) + row, worker_k() * REPEAT_K + depth);
  }
  uint index = (stage * REPEAT_K + depth) * SIDE(REPEAT) + row;
  if (!SIDE(has_lane_order)()) return SIDE(plain_fragments)[index];
  SIDE(Fragment) fragment = SIDE(Fragment)(UnitElement(0));
  UNROLLED(word, SIDE(LANE_WORDS)) {
    UnitWord elements = unit_elements(SIDE(pieces)[index * SIDE(PIECES) + word / 4u][word % 4u]);
    UNROLLED(e, UNIT_WORD_LENGTH) fragment[word * UNIT_WORD_LENGTH + e] = elements[e];
  }
  return fragment;
}
