// The epilogue store of the `matrix` family. The accumulators pass through shared memory, which frees the
// epilogue from the driver's fragment order, makes its stores contiguous, and adds up the subgroups along K.
// In each round every subgroup stores one strip there: EPILOGUE_FRAGMENTS fragments side by side.

const uint LINE_FRAGMENTS = D_M_MAJOR ? FRAGMENTS_N : FRAGMENTS_M;
const uint POSITION_FRAGMENTS = D_M_MAJOR ? FRAGMENTS_M : FRAGMENTS_N;
const uint STRIPS_PER_LINE = POSITION_FRAGMENTS / EPILOGUE_FRAGMENTS;
const uint GRID_MN = GRID_M * GRID_N;

// Registers cannot be indexed at run time, so every round tests for its own fragments.
void store_strip(uint round) {
  UNROLLED(strip, LINE_FRAGMENTS * STRIPS_PER_LINE) {
    if (strip != round) continue;
    UNROLLED(i, EPILOGUE_FRAGMENTS) {
      uint line = strip / STRIPS_PER_LINE, position = strip % STRIPS_PER_LINE * EPILOGUE_FRAGMENTS + i;
      uint first = gl_SubgroupID * STRIP_SIZE + i * FRAGMENT_QUADS;
      if (D_M_MAJOR) {
        coopMatStore(accumulators[position * FRAGMENTS_N + line], shared_memory, first, STRIP_STRIDE,
                     gl_CooperativeMatrixLayoutColumnMajor);
      } else {
        coopMatStore(accumulators[line * FRAGMENTS_N + position], shared_memory, first, STRIP_STRIDE,
                     gl_CooperativeMatrixLayoutRowMajor);
      }
    }
  }
}

#ifdef HAS_SPLIT_F16_ROLE
// Undoes the scaling of split-f16. A header has scales for all its rows, even those past the last.
vec4 unscaled(Destination to, uvec2 place_in_tile, vec4 scaled) {
  uvec2 place = to.corner + place_in_tile;
  precise vec4 quad = scaled * split_f16_scale(D_M_MAJOR ? to.column_scales : to.row_scales, place.x);
  UNROLLED(i, 4u) quad[i] *= split_f16_scale(D_M_MAJOR ? to.row_scales : to.column_scales, place.y + i);
  return quad;
}
#endif

// With no subgroups along K to add up, a subgroup empties its own strip and waits for no other.
const bool STORES_ALONE = GRID_K == 1u;
const uint TEAM = STORES_ALONE ? LANES : THREADS;
const uint ROUND_QUADS = (STORES_ALONE ? 1u : GRID_MN) * STRIP_LINES * STRIP_QUADS;
const uint OWN_QUADS = DIVIDE_UP(ROUND_QUADS, TEAM);
// A batch takes about the registers that the K loop's operands have freed. Staged weights free fewer.
#ifdef FORMAT
const uint ACCUMULATORS_PER_QUAD = A_PACKED ? 16u : 32u;
#else
const uint ACCUMULATORS_PER_QUAD = 16u;
#endif
const uint MAX_BATCH_QUADS =
    GREATER(FRAGMENTS_M * FRAGMENTS_N * MMA_M * MMA_N / LANES / ACCUMULATORS_PER_QUAD, 2u);
const uint BATCHES = DIVIDE_UP(OWN_QUADS, MAX_BATCH_QUADS), BATCH_QUADS = DIVIDE_UP(OWN_QUADS, BATCHES);
#include "gemm/epilogue/quad_batch.glsl"

// Makes an invocation's quad `own` of this round the batch's quad `i`.
void take_quad(Destination to, uint round, uint own, uint i) {
  uint member = STORES_ALONE ? gl_SubgroupInvocationID : THREAD, index = own * TEAM + member;
  bool exists = (own + 1u) * TEAM <= ROUND_QUADS || index < ROUND_QUADS;
  if (!exists) index = 0u;
  uint quad = index % STRIP_QUADS, line = index / STRIP_QUADS % STRIP_LINES;
  uint subgroup = index / (STRIP_QUADS * STRIP_LINES);
  // This form shows the compiler which parts of the place are constants.
  if (ROUND_QUADS % TEAM == 0u && TEAM % STRIP_QUADS == 0u) {
    uint all_lines = own * (TEAM / STRIP_QUADS) + member % TEAM / STRIP_QUADS;
    quad = member % STRIP_QUADS;
    line = all_lines % STRIP_LINES;
    subgroup = all_lines / STRIP_LINES;
  }
  if (STORES_ALONE) subgroup = gl_SubgroupID;
  precise Accum4 total = Accum4(0);
  UNROLLED(k_index, GRID_K) {
    Accum4 addend = ACCUM_FROM_BITS(
        shared_memory[(k_index * GRID_MN + subgroup) * STRIP_SIZE + line * STRIP_STRIDE + quad]);
    total = k_index == 0u ? addend : total + addend;
  }
  uvec2 in_grid = uvec2(subgroup % GRID_M, subgroup / GRID_M);
  if (D_M_MAJOR) in_grid = in_grid.yx;
  line += (in_grid.x * LINE_FRAGMENTS + round / STRIPS_PER_LINE) * STRIP_LINES;
  quad += (in_grid.y * STRIPS_PER_LINE + round % STRIPS_PER_LINE) * STRIP_QUADS;
  if (!exists) line = to.extent.x;
#ifdef HAS_SPLIT_F16_ROLE
  if (IS_SPLIT_F16)
    total = unscaled(to, is_inside(to, line, 4u * quad) ? uvec2(line, 4u * quad) : uvec2(0u), total);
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
  if (STORES_ALONE) {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
  } else {
    barrier();
  }
}

void epilogue_store(Destination to) {
  // The strips take the place of operands that other subgroups may still be reading.
  if (STORES_ALONE) barrier();
  [[dont_unroll]] for (uint round = 0u; round < LINE_FRAGMENTS * STRIPS_PER_LINE; ++round) {
    wait_for_team();
    store_strip(round);
    wait_for_team();
    emit_strips(to, round);
  }
}
