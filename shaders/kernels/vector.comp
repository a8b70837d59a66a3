#version 460
// The product of a matrix and a few columns, which is bound by reading the matrix. Invocations spread
// along k as well as m, read straight into registers, and meet only to add up their sums.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "common/work.glsl"
#include "load/run.glsl"

const uint A_ROWS = TILE_M, A_REPEAT = REPEAT_M;
const uint B_ROWS = TILE_N, B_REPEAT = REPEAT_N;

// Neighbouring invocations read neighbouring memory of A.
uint A_worker() { return A_K_MAJOR ? THREAD / WORKERS_K : THREAD % WORKERS_M; }
uint B_worker() { return 0u; }
uint worker_k() { return A_K_MAJOR ? THREAD % WORKERS_K : THREAD / WORKERS_M; }

#define SIDE(name) A_##name
#include "load/vector_operand.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "load/vector_operand.glsl"
#undef SIDE

#include "store/epilogue.glsl"

Sum sums[REPEAT_M * REPEAT_N];

#include "store/vector_drain.glsl"

void read_step(uint stage) {
  A_read_step(stage);
  B_read_step(stage);
}

void multiply(uint stage) {
  UNROLLED(depth, UNIT_K) UNROLLED(i, REPEAT_M) UNROLLED(j, REPEAT_N) {
    sums[i * REPEAT_N + j] = fma(A_element(stage, i, depth), B_element(stage, j, depth), sums[i * REPEAT_N + j]);
  }
}

void accumulate(uint steps) {
  UNROLLED(stage, STAGES) if (stage < steps) read_step(stage);
  for (uint step = 0u; step < steps; step += STAGES) {
    UNROLLED(stage, STAGES) {
      if (step + stage < steps) multiply(stage);
      if (step + stage + STAGES < steps) read_step(stage);
    }
  }
}

void main() {
  FOR_EACH_ITEM(item, item_count()) {
    Work work = locate_work(item);
    A_start_reading(locate_a(work.tile), work.tile.row, args.m, work.first_k, args.k);
    B_start_reading(locate_b(work.tile), work.tile.column, args.n, work.first_k, args.k);
    Sums suspended = Sums(suspended_sums_of(item));
    UNROLLED(i, REPEAT_M * REPEAT_N) sums[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Sum(0);
    accumulate(work.steps);
    if (work.suspends) {
      UNROLLED(i, REPEAT_M * REPEAT_N) suspended.at[i * THREADS + THREAD] = sums[i];
    } else {
      drain(locate_destination(work.tile, item));
    }
  }
  leave_mark(args.marks);
}
