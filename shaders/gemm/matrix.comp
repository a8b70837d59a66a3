#version 460
// The `matrix` family: a GEMM on matrix units (tensor cores), through cooperative matrices of any MMA shape,
// at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#if defined(MMA_F16) && !defined(FORMAT)
#define HAS_SPLIT_F16_ROLE
#else
const bool IS_SPLIT_F16 = false;
#endif

// Operands that are rounded to f16 keep their range: see gemm/rescaling.glsl.
#ifdef MMA_F16
#define SCALES_ROWS
#ifdef FORMAT
const bool A_TRACKS_AMAX = true, A_HAS_STORED_AMAX = false;
#else
const bool A_IS_ROUNDED = SPLIT_F16_ROLE == 0u ? A_TYPE != TYPE_F16 : false;
const bool A_TRACKS_AMAX = !A_PACKED && A_IS_ROUNDED, A_HAS_STORED_AMAX = A_IS_ROUNDED && A_PACKED;
#endif
const bool B_IS_ROUNDED = SPLIT_F16_ROLE == 0u ? B_TYPE != TYPE_F16 : false;
const bool B_TRACKS_AMAX = !B_PACKED && B_IS_ROUNDED, B_HAS_STORED_AMAX = B_IS_ROUNDED && B_PACKED;
const bool TRACKS_ROW_AMAX = A_TRACKS_AMAX || B_TRACKS_AMAX;
const bool HAS_STORED_AMAX = A_HAS_STORED_AMAX || B_HAS_STORED_AMAX;
#endif

#include "common/row_scales.glsl"
#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "gemm/mma/fragments.glsl"
#ifdef FORMAT
#include "formats/dequantize/sub_block.glsl"
#endif

// In split-f16, each fragment of an operand is two: the high plane and the low one.
const uint PLANES = IS_SPLIT_F16 ? 2u : 1u;
const uint PREFETCH_DISTANCE = LESSER(STAGES, GREATER(FRAGMENTS_K, 2u) - 1u);
const bool A_COPIED = false;
// NVIDIA's compiler recomputes a load's offset in every step, unless the step seems to change the offset.
#ifdef FORMAT
const bool CARRIES_OFFSETS = false;
#else
#define CAN_CARRY_OFFSETS
const bool CARRIES_OFFSETS = SCHEDULING_BARRIER != 0u && A_PACKED;
#endif

const uint A_ROWS = TILE_M, A_SHARED_ROWS = TILE_M, A_FRAGMENTS = PLANES * FRAGMENTS_M;
// A tile may be narrower than one fragment. The fragment's other columns are never written, and their
// accumulators are dropped.
const uint B_ROWS = TILE_N, B_SHARED_ROWS = GREATER(TILE_N, MMA_N), B_FRAGMENTS = PLANES * FRAGMENTS_N;

uint A_grid_index() { return gl_SubgroupID % GRID_M; }
uint B_grid_index() { return gl_SubgroupID / GRID_M % GRID_N; }
uint grid_k() { return gl_SubgroupID / (GRID_M * GRID_N) % GRID_K; }

// Shared memory holds the staged operands during the K loop, and strips of accumulators after it.
const uint A_SHARED_START = 0u;
const uint B_SHARED_START = A_PACKED ? 0u : STAGES * STAGED_SIZE(TILE_M, A_K_MAJOR);
const uint COPIED_SIZE = B_COPIED ? PLANES * TILE_N * TILE_K / MMA_RUN_LENGTH : 0u;
const bool PADS_COPIES = B_COPIED ? MMA_ELEMENT_BYTES == 1u : false;
const uint COPIED_STAGE = PADS_COPIES ? STAGED_SIZE(TILE_N, true) : COPIED_SIZE;
const uint STAGED_END =
    B_SHARED_START + STAGES * (B_PACKED ? COPIED_STAGE : STAGED_SIZE(B_SHARED_ROWS, B_K_MAJOR));
const uint STRIP_LINES = D_M_MAJOR ? MMA_N : MMA_M;
const uint FRAGMENT_QUADS = (D_M_MAJOR ? MMA_M : MMA_N) / 4u;
const uint STRIP_QUADS = EPILOGUE_FRAGMENTS * FRAGMENT_QUADS;
const uint STRIP_STRIDE = STRIP_QUADS + 1u;
const uint STRIP_SIZE = STRIP_LINES * STRIP_STRIDE;
shared uvec4 shared_memory[GREATER(STAGED_END, THREADS / LANES * STRIP_SIZE)];

#ifdef SCALES_ROWS
const uint A_FIRST_ROW_WORD = 0u, B_FIRST_ROW_WORD = TILE_M, ROW_WORDS = TILE_M + B_SHARED_ROWS;
const uint FLAGS_AT = TRACKS_ROW_AMAX || HAS_STORED_AMAX ? ROW_WORDS / 4u : 0u;
shared uvec4 row_words[FLAGS_AT + 1u];
#endif

Accumulator accumulators[FRAGMENTS_M * FRAGMENTS_N];
// The total of the finished partial sums, where one item computes all the interleaved ones in turn.
#define HAS_TOTALS
Accumulator totals[KEEPS_TOTALS ? FRAGMENTS_M * FRAGMENTS_N : 1u];

#ifdef FORMAT
#include "gemm/load/matrix_weights.glsl"
#else
const uint A_MIN_AMAX = MIN_DENSE_AMAX;
#define SIDE(name) A_##name
#include "gemm/load/matrix_operand.glsl"
#undef SIDE
#endif
#define SIDE(name) B_##name
#include "gemm/load/matrix_operand.glsl"
#undef SIDE
#include "gemm/load/copied_fragments.glsl"

#include "gemm/epilogue/epilogue.glsl"
#include "gemm/epilogue/matrix_store.glsl"
#ifdef SCALES_ROWS
#include "gemm/rescaling.glsl"

// Called at the end of each partial sum, or of a split that has none. So all kernels with one fixed order
// round alike, even at the ends of f32's range.
void unscale_accumulators() {
  if (!is_rescaling && !(HAS_STORED_AMAX && HAS_SCALED_PACKED_ROWS != 0u)) return;
  UNROLLED(i, FRAGMENTS_M) {
    Accumulator row_roots = Accumulator(1.0);
    if (A_HAS_STORED_AMAX || (A_TRACKS_AMAX && is_rescaling)) {
      coopMatLoad(row_roots, row_words, (A_grid_index() * FRAGMENTS_M + i) * MMA_M / 4u, 0u,
                  gl_CooperativeMatrixLayoutColumnMajor);
    }
    UNROLLED(j, FRAGMENTS_N) {
      Accumulator column_roots = Accumulator(1.0);
      if (B_HAS_STORED_AMAX || (B_TRACKS_AMAX && is_rescaling)) {
        coopMatLoad(column_roots, row_words, (TILE_M + (B_grid_index() * FRAGMENTS_N + j) * MMA_N) / 4u, 0u,
                    gl_CooperativeMatrixLayoutRowMajor);
      }
      precise Accumulator roots = row_roots * column_roots,
                          restored = accumulators[i * FRAGMENTS_N + j] * roots * roots;
      accumulators[i * FRAGMENTS_N + j] = restored;
    }
  }
}
#endif

const bool USES_SHARED = !A_BYPASSES_SHARED || !B_BYPASSES_SHARED;
const bool HAS_CHECKED_STEPS = A_HAS_CHECKED_STEPS || B_HAS_CHECKED_STEPS;

void start(Work work) {
  Source a = A_source(work), b = B_source(work);
#ifdef HAS_SPLIT_F16_ROLE
  if (IS_SPLIT_F16) {
    a = split_f16_source(ARRAY_FIRST, work.tile, a, MMA_M);
    b = split_f16_source(ARRAY_SECOND, work.tile, b, MMA_N);
  }
#endif
  A_start(a);
  B_start(b);
  if (B_COPIED) start_copying(b);
}

bool can_prefetch() { return (A_PACKED || A_can_prefetch) && (B_PACKED || B_can_prefetch); }

void prefetch() {
  if (!A_BYPASSES_SHARED) A_prefetch();
  if (!B_PACKED) B_prefetch();
  if (B_COPIED) read_copied_runs();
}

void load_checked() {
  if (!A_BYPASSES_SHARED) A_load_checked();
  if (!B_PACKED) B_load_checked();
  if (B_COPIED) read_copied_runs();
}

void store_shared_scaled(uint stage, bool scales_rows) {
#ifdef FORMAT
  if (A_PACKED && !IS_PIPELINED) A_take_code_tiles();
#endif
  if (!A_BYPASSES_SHARED) A_store_shared(stage, scales_rows);
  if (!B_PACKED) B_store_shared(stage, scales_rows);
  if (B_COPIED) store_copied_runs(stage);
#ifdef FORMAT
  // Keeps the next loads behind these stores, so that they can take the same registers.
  if (A_PACKED && !IS_PIPELINED) subgroupBarrier();
#endif
}

void store_shared(uint stage) { store_shared_scaled(stage, false); }

#include "gemm/mma/matrix.glsl"

uint suspended_at(uint fragment) {
  return (gl_SubgroupID * FRAGMENTS_M * FRAGMENTS_N + fragment) * MMA_M * MMA_N;
}

void begin_accumulators(Work work, uint item) {
  UNROLLED(fragment, FRAGMENTS_M * FRAGMENTS_N) {
    Accumulator start = Accumulator(0);
    if (work.resumes) {
      coopMatLoad(start, Accums(suspended_state_of(item)).at, suspended_at(fragment), MMA_N,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    accumulators[fragment] = start;
    if (!KEEPS_TOTALS) continue;
    if (work.resumes) {
      coopMatLoad(start, Accums(suspended_state_of(item)).at, TILE_ACCUMULATORS + suspended_at(fragment),
                  MMA_N, gl_CooperativeMatrixLayoutRowMajor);
    }
    totals[fragment] = start;
  }
}

void clear_accumulators() {
  UNROLLED(fragment, FRAGMENTS_M * FRAGMENTS_N) {
    accumulators[fragment] = Accumulator(0);
    if (KEEPS_TOTALS) totals[fragment] = Accumulator(0);
  }
}

void end_partial(Work work) {
  if (!KEEPS_TOTALS || work.next_step % partial_steps() != 0u) return;
  UNROLLED(fragment, FRAGMENTS_M * FRAGMENTS_N) {
    totals[fragment] += accumulators[fragment];
    accumulators[fragment] = Accumulator(0);
  }
  barrier();
}

void end_accumulators(Work work, uint item) {
  if (work.suspends) {
    UNROLLED(fragment, FRAGMENTS_M * FRAGMENTS_N) {
      coopMatStore(accumulators[fragment], Accums(suspended_state_of(item)).at, suspended_at(fragment), MMA_N,
                   gl_CooperativeMatrixLayoutRowMajor);
      if (!KEEPS_TOTALS) continue;
      coopMatStore(totals[fragment], Accums(suspended_state_of(item)).at,
                   TILE_ACCUMULATORS + suspended_at(fragment), MMA_N, gl_CooperativeMatrixLayoutRowMajor);
    }
  } else {
    if (KEEPS_TOTALS)
      UNROLLED(fragment, FRAGMENTS_M * FRAGMENTS_N) accumulators[fragment] = totals[fragment];
    epilogue_store(locate_destination(work.tile, item));
  }
}

#include "gemm/main_loop.glsl"
