#version 460
// The `scalar`, `dot` and `dot2` families: a register-tiled GEMM, in plain arithmetic or by packed dot
// products of int8 or of f16. Both operands pass through shared memory, and an invocation holds FRAGMENTS_M
// by FRAGMENTS_N fragments of four by four accumulators.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#ifdef MMA_F16
#define SCALES_ROWS
const bool A_TRACKS_AMAX = A_TYPE != TYPE_F16, B_TRACKS_AMAX = B_TYPE != TYPE_F16;
const bool TRACKS_ROW_AMAX = A_TRACKS_AMAX || B_TRACKS_AMAX;
const bool A_HAS_STORED_AMAX = false, B_HAS_STORED_AMAX = false, HAS_STORED_AMAX = false;
#elif !defined(FORMAT) && !defined(PORTABLE) && !defined(ACCUMULATE_I32) && !defined(ACCUMULATE_F64)
#define HAS_SPLIT_F16_ROLE
#endif

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#ifdef FORMAT
#include "formats/dequantize/sub_block.glsl"
#endif

const uint A_ROWS = TILE_M, B_ROWS = TILE_N;

#include "gemm/epilogue/epilogue.glsl"

// Integer sums are exact, and so portable as they are.
#if defined(PORTABLE) && !defined(ACCUMULATE_I32)
#define HAS_GUARD
#define HAS_TOTALS
#include "gemm/portable/guard.glsl"
#include "gemm/portable/guarded_run.glsl"
#endif

// A quad is four accumulators of one row. Quad i * FRAGMENTS_N + j is in row i and fragment column j.
const uint ACCUM_QUADS = 4u * FRAGMENTS_M * FRAGMENTS_N;
Accum4 accumulators[ACCUM_QUADS];

// Neighbouring invocations form patches of 4 by 8, which read the fewest distinct words of shared memory.
const uint PATCH_N = LESSER(GRID_N, 8u), PATCH_M = LESSER(GRID_M, 32u / PATCH_N);

uvec2 grid_mn() {
  uint index = THREAD / (PATCH_M * PATCH_N);
  // NVIDIA's shared memory serves both operands in fewer cycles if each pair of lanes shares a column. On an
  // H100 that gains 2% with software pipelining, and loses 4% without.
  if (IS_PIPELINED && PATCH_M * PATCH_N == 32u) {
    return uvec2(index / (GRID_N / PATCH_N) * PATCH_M + THREAD % 32u / (2u * PATCH_N) * 2u + THREAD % 2u,
                 index % (GRID_N / PATCH_N) * PATCH_N + THREAD / 2u % PATCH_N);
  }
  return uvec2(index / (GRID_N / PATCH_N) * PATCH_M + THREAD / PATCH_N % PATCH_M,
               index % (GRID_N / PATCH_N) * PATCH_N + THREAD % PATCH_N);
}

// The first row and column of one of this invocation's fragments.
#define corner_of(i, j) (4u * (grid_mn() + uvec2((i)*GRID_M, (j)*GRID_N)))

#ifdef MMA_DOT
#include "gemm/mma/dot.glsl"
#elif defined(MMA_F16)
#include "gemm/mma/dot2.glsl"
#else
#include "gemm/mma/scalar.glsl"
#endif

const bool USES_SHARED = true;
#include "gemm/load/both_readers.glsl"

#ifndef MMA_F16
void store_shared(uint stage) {
  A_store_shared(stage);
  B_store_shared(stage);
}
#endif

#if !defined(MMA_DOT) && !defined(MMA_F16) && !defined(FORMAT)
#include "gemm/mma/scalar_pipelined.glsl"
#endif

#ifdef HAS_GUARD
#include "gemm/portable/scalar_totals.glsl"
#else
const uint BATCH_QUADS = 4u;
#include "gemm/epilogue/quad_batch.glsl"

// Only pipelined kernels have registers to spare for a batch of quads. The others would spill on Apple's M1.
void emit_line(Destination to, uint i, uint line, uint position, Accum4 quad) {
  if (IS_PIPELINED) {
    put_in_batch(to, i, line, position, quad);
  } else {
    emit_quad(to, line, position, quad);
  }
}

void emit_accumulators(Destination to) {
  UNROLLED(i, FRAGMENTS_M)
    UNROLLED(j, FRAGMENTS_N) {
      uvec2 corner = corner_of(i, j);
      UNROLLED(line, 4u) {
        if (D_M_MAJOR) {
          Accum4 column;
          UNROLLED(row, 4u) column[row] = accumulators[(4u * i + row) * FRAGMENTS_N + j][line];
          emit_line(to, line, corner.y + line, corner.x, column);
        } else {
          emit_line(to, line, corner.x + line, corner.y, accumulators[(4u * i + line) * FRAGMENTS_N + j]);
        }
      }
      if (IS_PIPELINED) emit_batch(to);
    }
}

void begin_accumulators(Work work, uint item) {
  Accums4 suspended = Accums4(suspended_state_of(item));
  UNROLLED(i, ACCUM_QUADS) accumulators[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Accum4(0);
}

void end_accumulators(Work work, uint item) {
  Accums4 suspended = Accums4(suspended_state_of(item));
  if (work.suspends) {
    UNROLLED(i, ACCUM_QUADS) suspended.at[i * THREADS + THREAD] = accumulators[i];
  } else {
    emit_accumulators(locate_destination(work.tile, item));
  }
}
#endif

#include "gemm/main_loop.glsl"
