#version 460
// The product of a matrix and a few columns, which is bound by reading the matrix. Invocations spread
// along k as well as m, read straight into registers, and meet only to add up their sums.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#ifdef FORMAT
#include "gemm/load/slice.glsl"
#endif

const uint A_ROWS = TILE_M, A_REPEAT = REPEAT_M;
const uint B_ROWS = TILE_N, B_REPEAT = REPEAT_N;

// Neighbouring invocations read neighbouring memory of A. Only eight take different slices of weights, so
// that the others can share their reads of B.
const uint SLICE_NEIGHBOURS_K = WORKERS_K % 8u == 0u ? 8u : WORKERS_K;
const uint NEIGHBOURS_K = !A_K_MAJOR ? 1u : UNIT_K >= 32u ? SLICE_NEIGHBOURS_K : WORKERS_K;
uint A_worker() { return THREAD / NEIGHBOURS_K % WORKERS_M; }
uint B_worker() { return 0u; }
uint worker_k() { return THREAD / (NEIGHBOURS_K * WORKERS_M) * NEIGHBOURS_K + THREAD % NEIGHBOURS_K; }

#ifdef FORMAT
#include "gemm/load/vector_weights.glsl"
#else
#define SIDE(name) A_##name
#include "gemm/load/vector_operand.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/vector_operand.glsl"
#undef SIDE

// Nothing is read ahead: so many workgroups are resident that they hide each other's waits.
const bool USES_SHARED = false;
void publish(uint copy) {}
#endif

#include "gemm/store/epilogue.glsl"

Sum sums[REPEAT_M * REPEAT_N];

#include "gemm/store/vector_drain.glsl"

#include "gemm/load/both_readers.glsl"

void multiply(uint copy) {
  UNROLLED(quad, UNIT_K / 4u)
    UNROLLED(i, REPEAT_M) {
      Sum4 a = A_quad(copy, i, quad);
      UNROLLED(j, REPEAT_N) {
        Sum4 b = B_quad(copy, j, quad);
        UNROLLED(e, 4u) sums[i * REPEAT_N + j] = MULTIPLY_ADD(a[e], b[e], sums[i * REPEAT_N + j]);
      }
    }
}

void begin_sums(Work work, uint item) {
  Sums suspended = Sums(suspended_sums_of(item));
  UNROLLED(i, REPEAT_M * REPEAT_N) sums[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Sum(0);
}

void end_sums(Work work, uint item) {
  Sums suspended = Sums(suspended_sums_of(item));
  if (work.suspends) {
    UNROLLED(i, REPEAT_M * REPEAT_N) suspended.at[i * THREADS + THREAD] = sums[i];
  } else {
    drain(locate_destination(work.tile, item));
  }
}

#include "gemm/main_loop.glsl"
