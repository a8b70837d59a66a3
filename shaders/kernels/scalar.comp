#version 460
// The product on any device, in plain arithmetic or by packed dot products. Both operands pass through
// shared memory, and an invocation holds REPEAT_M by REPEAT_N blocks of four by four sums.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "common/work.glsl"
#include "load/run.glsl"
#ifdef FORMAT
#include "load/slice.glsl"
#endif

const uint A_ROWS = TILE_M, B_ROWS = TILE_N;

#include "store/epilogue.glsl"

// Element i * REPEAT_N + j is row i of this invocation, at its group of four columns j.
const uint SUM_QUADS = 4u * REPEAT_M * REPEAT_N;
Sum4 sums[SUM_QUADS];

// Neighbouring invocations form patches of 4 by 8, which read the fewest distinct words of shared memory.
const uint PATCH_N = LESSER(WORKERS_N, 8u), PATCH_M = LESSER(WORKERS_M, 32u / PATCH_N);

uvec2 worker() {
  uint index = THREAD / (PATCH_M * PATCH_N);
  return uvec2(index / (WORKERS_N / PATCH_N) * PATCH_M + THREAD / PATCH_N % PATCH_M,
               index % (WORKERS_N / PATCH_N) * PATCH_N + THREAD % PATCH_N);
}

#ifdef UNIT_DOT
#include "units/dot.glsl"
#else
#include "units/scalar.glsl"
#endif

const bool USES_SHARED = true;

void start(Work work) {
  A_start_reading(A_source(work));
  B_start_reading(B_source(work));
}

bool is_regular() { return A_is_regular && B_is_regular; }

void read_early(uint stage, bool ragged) {
  A_read_step(stage, ragged);
  B_read_step(stage, ragged);
}

void read_late(uint stage, bool ragged) {}

void publish(uint stage, uint copy) {
  A_publish(stage, copy);
  B_publish(stage, copy);
}

#include "common/k_loop.glsl"

void emit_sums(Destination to) {
  UNROLLED(i, REPEAT_M) UNROLLED(j, REPEAT_N) UNROLLED(line, 4u) {
    uvec2 corner = 4u * (worker() + uvec2(i * WORKERS_M, j * WORKERS_N));
    if (D_M_MAJOR) {
      Sum4 column;
      UNROLLED(row, 4u) column[row] = sums[(4u * i + row) * REPEAT_N + j][line];
      emit_quad(to, corner.y + line, corner.x, column);
    } else {
      emit_quad(to, corner.x + line, corner.y, sums[(4u * i + line) * REPEAT_N + j]);
    }
  }
}

void main() {
#ifdef FORMAT
  prepare_format();
#endif
  FOR_EACH_ITEM(item, item_count()) {
    Work work = locate_work(item);
    if (!has_columns(work.tile)) continue;
    Sums4 suspended = Sums4(suspended_sums_of(item));
    UNROLLED(i, SUM_QUADS) sums[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Sum4(0);
    accumulate(work);
    if (work.suspends) {
      UNROLLED(i, SUM_QUADS) suspended.at[i * THREADS + THREAD] = sums[i];
    } else {
      emit_sums(locate_destination(work.tile, item));
    }
    barrier();
  }
  leave_mark(args.marks);
}
