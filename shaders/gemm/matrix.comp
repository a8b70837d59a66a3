#version 460
// The product on cooperative matrices of any shape, at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#if defined(UNIT_F16) && !defined(FORMAT)
#define HAS_PAIRS_ROLE
#else
const bool MULTIPLIES_PAIRS = false;
#endif

// Operands that are rounded to f16 keep their range: see gemm/rescaling.glsl.
#ifdef UNIT_F16
#define SCALES_ROWS
#ifdef FORMAT
const bool A_IS_WATCHED = true, A_HAS_STORED_TOPS = false;
#else
const bool A_IS_ROUNDED = PAIRS_ROLE == 0u ? A_TYPE != TYPE_F16 : false;
const bool A_IS_WATCHED = !A_PACKED && A_IS_ROUNDED, A_HAS_STORED_TOPS = A_IS_ROUNDED && A_PACKED;
#endif
const bool B_IS_ROUNDED = PAIRS_ROLE == 0u ? B_TYPE != TYPE_F16 : false;
const bool B_IS_WATCHED = !B_PACKED && B_IS_ROUNDED, B_HAS_STORED_TOPS = B_IS_ROUNDED && B_PACKED;
const bool WATCHES_ROWS = A_IS_WATCHED || B_IS_WATCHED;
const bool HAS_STORED_TOPS = A_HAS_STORED_TOPS || B_HAS_STORED_TOPS;
#endif

#include "common/row_scales.glsl"
#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "gemm/mma/matrix_unit.glsl"
#ifdef FORMAT
#include "gemm/load/slice.glsl"
#endif

// The fragments that one unit of an operand takes.
const uint PLANES = MULTIPLIES_PAIRS ? 2u : 1u;
const uint UNITS_AHEAD = LESSER(BUFFERS, GREATER(REPEAT_K, 2u) - 1u);
const bool A_COPIED = false;
// NVIDIA's compiler works out a load's offset anew in every step, unless the step seems to change it.
#ifdef FORMAT
const bool CARRIES_OFFSETS = false;
#else
#define CAN_CARRY_OFFSETS
const bool CARRIES_OFFSETS = FENCE_QUARTERS != 0u && A_PACKED;
#endif

const uint A_ROWS = TILE_M, A_ARENA_ROWS = TILE_M, A_REPEAT = PLANES * REPEAT_M;
// A tile may be narrower than one unit. The unit's other columns are never written, and their sums are
// dropped.
const uint B_ROWS = TILE_N, B_ARENA_ROWS = GREATER(TILE_N, UNIT_N), B_REPEAT = PLANES * REPEAT_N;

uint A_worker() { return gl_SubgroupID % WORKERS_M; }
uint B_worker() { return gl_SubgroupID / WORKERS_M % WORKERS_N; }
uint worker_k() { return gl_SubgroupID / (WORKERS_M * WORKERS_N) % WORKERS_K; }

// The arena holds the staged operands during the loop, and strips of sums after it.
const uint A_ARENA_START = 0u;
const uint B_ARENA_START = A_PACKED ? 0u : BUFFERS * STAGED_SIZE(TILE_M, A_K_MAJOR);
const uint COPIED_SIZE = B_COPIED ? PLANES * TILE_N * TILE_K / UNIT_RUN_LENGTH : 0u;
const uint STAGED_END =
    B_ARENA_START + BUFFERS * (B_PACKED ? COPIED_SIZE : STAGED_SIZE(B_ARENA_ROWS, B_K_MAJOR));
const uint STRIP_LINES = D_M_MAJOR ? UNIT_N : UNIT_M;
const uint UNIT_QUADS = (D_M_MAJOR ? UNIT_M : UNIT_N) / 4u;
const uint STRIP_QUADS = DRAIN_UNITS * UNIT_QUADS;
const uint STRIP_PITCH = STRIP_QUADS + 1u;
const uint STRIP_SIZE = STRIP_LINES * STRIP_PITCH;
shared uvec4 arena[GREATER(STAGED_END, THREADS / LANES * STRIP_SIZE)];

#ifdef SCALES_ROWS
const uint A_FIRST_ROW_WORD = 0u, B_FIRST_ROW_WORD = TILE_M, ROW_WORDS = TILE_M + B_ARENA_ROWS;
const uint FLAGS_AT = WATCHES_ROWS || HAS_STORED_TOPS ? ROW_WORDS / 4u : 0u;
shared uvec4 row_words[FLAGS_AT + 1u];
#endif

Accumulator sums[REPEAT_M * REPEAT_N];
// Of the strands that are finished, where one item takes them all in turn.
#define HAS_TOTALS
Accumulator totals[FOLDS ? REPEAT_M * REPEAT_N : 1u];

#ifdef FORMAT
#include "gemm/load/matrix_weights.glsl"
#else
const uint A_LEAST_TOP = LEAST_DENSE_TOP;
#define SIDE(name) A_##name
#include "gemm/load/matrix_operand.glsl"
#undef SIDE
#endif
#define SIDE(name) B_##name
#include "gemm/load/matrix_operand.glsl"
#undef SIDE
#include "gemm/load/copied_fragments.glsl"

#include "gemm/store/epilogue.glsl"
#include "gemm/store/matrix_drain.glsl"
#ifdef SCALES_ROWS
#include "gemm/rescaling.glsl"
#endif

const bool USES_SHARED = !A_REFILLS || !B_REFILLS;
const bool HAS_RAGGED_STEPS = A_HAS_RAGGED_STEPS || B_HAS_RAGGED_STEPS;

void start(Work work) {
  Source a = A_source(work), b = B_source(work);
#ifdef HAS_PAIRS_ROLE
  if (MULTIPLIES_PAIRS) {
    a = pair_source(ARRAY_FIRST, work.tile, a, UNIT_M);
    b = pair_source(ARRAY_SECOND, work.tile, b, UNIT_N);
  }
#endif
  A_start(a);
  B_start(b);
  if (B_COPIED) start_copying(b);
}

bool is_regular() { return (A_PACKED || A_is_regular) && (B_PACKED || B_is_regular); }

void read_whole() {
  if (!A_REFILLS) A_read_whole();
  if (!B_PACKED) B_read_whole();
  if (B_COPIED) read_copied_runs();
}

void read_ragged() {
  if (!A_REFILLS) A_read_ragged();
  if (!B_PACKED) B_read_ragged();
  if (B_COPIED) read_copied_runs();
}

void publish_scaled(uint copy, bool scales_rows) {
#ifdef FORMAT
  if (A_PACKED && !OVERLAPS) A_take_bundles();
#endif
  if (!A_REFILLS) A_publish(copy, scales_rows);
  if (!B_PACKED) B_publish(copy, scales_rows);
  if (B_COPIED) publish_copied_runs(copy);
#ifdef FORMAT
  // Keeps the next loads behind these stores, so that they can take the same registers.
  if (A_PACKED && !OVERLAPS) subgroupBarrier();
#endif
}

void publish(uint copy) { publish_scaled(copy, false); }

#include "gemm/mma/matrix_step.glsl"

uint suspended_at(uint unit) { return (gl_SubgroupID * REPEAT_M * REPEAT_N + unit) * UNIT_M * UNIT_N; }

void begin_sums(Work work, uint item) {
  UNROLLED(unit, REPEAT_M * REPEAT_N) {
    Accumulator start = Accumulator(0);
    if (work.resumes) {
      coopMatLoad(start, Sums(suspended_sums_of(item)).at, suspended_at(unit), UNIT_N,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    sums[unit] = start;
    if (!FOLDS) continue;
    if (work.resumes) {
      coopMatLoad(start, Sums(suspended_sums_of(item)).at, TILE_SUMS + suspended_at(unit), UNIT_N,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    totals[unit] = start;
  }
}

void clear_sums() {
  UNROLLED(unit, REPEAT_M * REPEAT_N) {
    sums[unit] = Accumulator(0);
    if (FOLDS) totals[unit] = Accumulator(0);
  }
}

void end_chain(Work work) {
  if (!FOLDS || work.next_step % chain_steps() != 0u) return;
  UNROLLED(unit, REPEAT_M * REPEAT_N) {
    totals[unit] += sums[unit];
    sums[unit] = Accumulator(0);
  }
  barrier();
}

void end_sums(Work work, uint item) {
  if (work.suspends) {
    UNROLLED(unit, REPEAT_M * REPEAT_N) {
      coopMatStore(sums[unit], Sums(suspended_sums_of(item)).at, suspended_at(unit), UNIT_N,
                   gl_CooperativeMatrixLayoutRowMajor);
      if (!FOLDS) continue;
      coopMatStore(totals[unit], Sums(suspended_sums_of(item)).at, TILE_SUMS + suspended_at(unit), UNIT_N,
                   gl_CooperativeMatrixLayoutRowMajor);
    }
  } else {
    if (FOLDS)
      UNROLLED(unit, REPEAT_M * REPEAT_N) sums[unit] = totals[unit];
    drain(locate_destination(work.tile, item));
  }
}

#include "gemm/main_loop.glsl"
