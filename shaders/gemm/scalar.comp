#version 460
// The product on any device, in plain arithmetic or by packed dot products. Both operands pass through
// shared memory, and an invocation holds REPEAT_M by REPEAT_N blocks of four by four sums.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#if !defined(FORMAT) && !defined(PORTABLE) && !defined(SUM_I32) && !defined(SUM_F64)
#define HAS_PAIRS_ROLE
#endif

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#ifdef FORMAT
#include "gemm/load/slice.glsl"
#endif

const uint A_ROWS = TILE_M, B_ROWS = TILE_N;

#include "gemm/store/epilogue.glsl"

// Integer sums are exact, and so portable as they are.
#if defined(PORTABLE) && !defined(SUM_I32)
#define HAS_GUARD
#define HAS_TOTALS
#include "gemm/portable/guard.glsl"
#include "gemm/portable/watched_run.glsl"
#endif

// Element i * REPEAT_N + j is row i of this invocation, at its group of four columns j.
const uint SUM_QUADS = 4u * REPEAT_M * REPEAT_N;
Sum4 sums[SUM_QUADS];

// Neighbouring invocations form patches of 4 by 8, which read the fewest distinct words of shared memory.
const uint PATCH_N = LESSER(WORKERS_N, 8u), PATCH_M = LESSER(WORKERS_M, 32u / PATCH_N);

uvec2 worker() {
  uint index = THREAD / (PATCH_M * PATCH_N);
  // NVIDIA's shared memory serves both operands in fewer cycles if each pair of lanes shares a column. On an
  // H100 that gains 2% with overlapped steps, and loses 4% without.
  if (OVERLAPS && PATCH_M * PATCH_N == 32u) {
    return uvec2(index / (WORKERS_N / PATCH_N) * PATCH_M + THREAD % 32u / (2u * PATCH_N) * 2u + THREAD % 2u,
                 index % (WORKERS_N / PATCH_N) * PATCH_N + THREAD / 2u % PATCH_N);
  }
  return uvec2(index / (WORKERS_N / PATCH_N) * PATCH_M + THREAD / PATCH_N % PATCH_M,
               index % (WORKERS_N / PATCH_N) * PATCH_N + THREAD % PATCH_N);
}

// The first row and column of one of this invocation's blocks.
#define corner_of(i, j) (4u * (worker() + uvec2((i)*WORKERS_M, (j)*WORKERS_N)))

#ifdef UNIT_DOT
#include "gemm/mma/dot.glsl"
#else
#include "gemm/mma/scalar.glsl"
#endif

const bool USES_SHARED = true;
#include "gemm/load/both_readers.glsl"

void publish(uint copy) {
  A_publish(copy);
  B_publish(copy);
}

#if !defined(UNIT_DOT) && !defined(FORMAT)
#include "gemm/mma/scalar_overlap.glsl"
#endif

#ifdef HAS_GUARD
#include "gemm/portable/block_totals.glsl"
#else
const uint BATCH_QUADS = 4u;
#include "gemm/store/quad_batch.glsl"

// Only overlapped steps leave registers for a batch. Without them, Apple's M1 would spill.
void emit_line(Destination to, uint i, uint line, uint position, Sum4 quad) {
  if (OVERLAPS) {
    put_in_batch(to, i, line, position, quad);
  } else {
    emit_quad(to, line, position, quad);
  }
}

void emit_sums(Destination to) {
  UNROLLED(i, REPEAT_M)
    UNROLLED(j, REPEAT_N) {
      uvec2 corner = corner_of(i, j);
      UNROLLED(line, 4u) {
        if (D_M_MAJOR) {
          Sum4 column;
          UNROLLED(row, 4u) column[row] = sums[(4u * i + row) * REPEAT_N + j][line];
          emit_line(to, line, corner.y + line, corner.x, column);
        } else {
          emit_line(to, line, corner.x + line, corner.y, sums[(4u * i + line) * REPEAT_N + j]);
        }
      }
      if (OVERLAPS) emit_batch(to);
    }
}

void begin_sums(Work work, uint item) {
  Sums4 suspended = Sums4(suspended_sums_of(item));
  UNROLLED(i, SUM_QUADS) sums[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Sum4(0);
}

void end_sums(Work work, uint item) {
  Sums4 suspended = Sums4(suspended_sums_of(item));
  if (work.suspends) {
    UNROLLED(i, SUM_QUADS) suspended.at[i * THREADS + THREAD] = sums[i];
  } else {
    emit_sums(locate_destination(work.tile, item));
  }
}
#endif

#include "gemm/main_loop.glsl"
