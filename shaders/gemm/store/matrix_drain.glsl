// Takes the matrix kernel's accumulators out through the arena, which frees the epilogue from the
// driver's fragment order, makes its stores contiguous, and adds up the workers along k.
// Each round, every subgroup leaves one strip there: a unit's lines by DRAIN_UNITS units.

const uint LINE_REPEAT = D_M_MAJOR ? REPEAT_N : REPEAT_M;
const uint POSITION_REPEAT = D_M_MAJOR ? REPEAT_M : REPEAT_N;
const uint STRIPS_A_LINE = POSITION_REPEAT / DRAIN_UNITS;
const uint WORKERS_MN = WORKERS_M * WORKERS_N;

// Registers cannot be indexed at run time, so every round tests for its own units.
void leave_strip(uint round) {
  UNROLLED(strip, LINE_REPEAT * STRIPS_A_LINE) {
    if (strip != round) continue;
    UNROLLED(i, DRAIN_UNITS) {
      uint line = strip / STRIPS_A_LINE, position = strip % STRIPS_A_LINE * DRAIN_UNITS + i;
      uint first = gl_SubgroupID * STRIP_SIZE + i * UNIT_QUADS;
      if (D_M_MAJOR) {
        coopMatStore(sums[position * REPEAT_N + line], arena, first, STRIP_PITCH,
                     gl_CooperativeMatrixLayoutColumnMajor);
      } else {
        coopMatStore(sums[line * REPEAT_N + position], arena, first, STRIP_PITCH,
                     gl_CooperativeMatrixLayoutRowMajor);
      }
    }
  }
}

#ifdef HAS_PAIRS_ROLE
// Undoes the scaling of the pairs. A record has scales for all its rows, even past the last.
vec4 restored(Destination to, uvec2 place_in_tile, vec4 scaled) {
  uvec2 place = to.corner + place_in_tile;
  precise vec4 quad = scaled * pair_scale(D_M_MAJOR ? to.column_scales : to.row_scales, place.x);
  UNROLLED(i, 4u) quad[i] *= pair_scale(D_M_MAJOR ? to.row_scales : to.column_scales, place.y + i);
  return quad;
}
#endif

// With no workers along k to add up, a subgroup empties its own strip and waits for no other.
const bool DRAINS_ALONE = WORKERS_K == 1u;
const uint TEAM = DRAINS_ALONE ? LANES : THREADS;
const uint ROUND_QUADS = (DRAINS_ALONE ? 1u : WORKERS_MN) * STRIP_LINES * STRIP_QUADS;
const uint OWN_QUADS = DIVIDE_UP(ROUND_QUADS, TEAM);
// A batch takes about the registers that the loop's operands have left. Staged weights leave fewer.
#ifdef FORMAT
const uint SUMS_A_QUAD = A_PACKED ? 16u : 32u;
#else
const uint SUMS_A_QUAD = 16u;
#endif
const uint MOST_BATCH_QUADS = GREATER(REPEAT_M * REPEAT_N * UNIT_M * UNIT_N / LANES / SUMS_A_QUAD, 2u);
const uint BATCHES = DIVIDE_UP(OWN_QUADS, MOST_BATCH_QUADS), BATCH_QUADS = DIVIDE_UP(OWN_QUADS, BATCHES);
#include "gemm/store/quad_batch.glsl"

// Makes an invocation's quad `own` of this round the batch's quad `i`.
void take_quad(Destination to, uint round, uint own, uint i) {
  uint member = DRAINS_ALONE ? gl_SubgroupInvocationID : THREAD, index = own * TEAM + member;
  bool exists = (own + 1u) * TEAM <= ROUND_QUADS || index < ROUND_QUADS;
  if (!exists) index = 0u;
  uint quad = index % STRIP_QUADS, line = index / STRIP_QUADS % STRIP_LINES;
  uint worker = index / (STRIP_QUADS * STRIP_LINES);
  // This form shows the compiler which parts of the place are constants.
  if (ROUND_QUADS % TEAM == 0u && TEAM % STRIP_QUADS == 0u) {
    uint all_lines = own * (TEAM / STRIP_QUADS) + member % TEAM / STRIP_QUADS;
    quad = member % STRIP_QUADS;
    line = all_lines % STRIP_LINES;
    worker = all_lines / STRIP_LINES;
  }
  if (DRAINS_ALONE) worker = gl_SubgroupID;
  precise Sum4 total = Sum4(0);
  UNROLLED(slice, WORKERS_K) {
    Sum4 part = SUMS_FROM_BITS(arena[(slice * WORKERS_MN + worker) * STRIP_SIZE + line * STRIP_PITCH + quad]);
    total = slice == 0u ? part : total + part;
  }
  uvec2 workers = uvec2(worker % WORKERS_M, worker / WORKERS_M);
  if (D_M_MAJOR) workers = workers.yx;
  line += (workers.x * LINE_REPEAT + round / STRIPS_A_LINE) * STRIP_LINES;
  quad += (workers.y * STRIPS_A_LINE + round % STRIPS_A_LINE) * STRIP_QUADS;
  if (!exists) line = to.extent.x;
#ifdef HAS_PAIRS_ROLE
  if (MULTIPLIES_PAIRS)
    total = restored(to, is_inside(to, line, 4u * quad) ? uvec2(line, 4u * quad) : uvec2(0u), total);
#endif
  put_in_batch(to, i, line, 4u * quad, total);
}

void emit_strips(Destination to, uint round) {
  UNROLLED(batch, BATCHES) {
    UNROLLED(i, BATCH_QUADS) take_quad(to, round, batch * BATCH_QUADS + i, i);
    emit_batch(to);
  }
}

void wait_for_team() {
  if (DRAINS_ALONE) {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
  } else {
    barrier();
  }
}

void drain(Destination to) {
  // The strips take the place of operands that other subgroups may still be reading.
  if (DRAINS_ALONE) barrier();
  [[dont_unroll]] for (uint round = 0u; round < LINE_REPEAT * STRIPS_A_LINE; ++round) {
    wait_for_team();
    leave_strip(round);
    wait_for_team();
    emit_strips(to, round);
  }
}
