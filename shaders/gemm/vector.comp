#version 460
// The `vector` family (GEMV): a matrix times a few columns, which is bound by reading the matrix. Invocations
// spread along K as well as M, load straight into registers, and meet only to add up their accumulators.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#ifdef FORMAT
#include "formats/dequantize/sub_block.glsl"
#endif

const uint A_ROWS = TILE_M, A_FRAGMENTS = FRAGMENTS_M;
const uint B_ROWS = TILE_N, B_FRAGMENTS = FRAGMENTS_N;

// Neighbouring invocations read neighbouring memory of A. Only eight take different sub-blocks of weights, so
// that the others can share their reads of B.
const uint WEIGHT_NEIGHBOURS_K = GRID_K % 8u == 0u ? 8u : GRID_K;
const uint NEIGHBOURS_K = !A_K_MAJOR ? 1u : MMA_K >= 32u ? WEIGHT_NEIGHBOURS_K : GRID_K;
uint A_grid_index() { return THREAD / NEIGHBOURS_K % GRID_M; }
uint B_grid_index() { return 0u; }
uint grid_k() { return THREAD / (NEIGHBOURS_K * GRID_M) * NEIGHBOURS_K + THREAD % NEIGHBOURS_K; }

#ifdef FORMAT
#include "gemm/load/vector_weights.glsl"
#else
#define SIDE(name) A_##name
#include "gemm/load/vector_operand.glsl"
#undef SIDE
#define SIDE(name) B_##name
#include "gemm/load/vector_operand.glsl"
#undef SIDE

// There is no prefetch: so many workgroups are resident that they hide each other's latency.
const bool USES_SHARED = false;
void store_shared(uint stage) {}
#endif

#include "gemm/epilogue/epilogue.glsl"

Accum accumulators[FRAGMENTS_M * FRAGMENTS_N];

#include "gemm/epilogue/vector_store.glsl"

#include "gemm/load/both_readers.glsl"

void multiply(uint stage) {
  UNROLLED(quad, MMA_K / 4u)
    UNROLLED(i, FRAGMENTS_M) {
      Accum4 a = A_quad(stage, i, quad);
      UNROLLED(j, FRAGMENTS_N) {
        Accum4 b = B_quad(stage, j, quad);
        UNROLLED(e, 4u)
          accumulators[i * FRAGMENTS_N + j] = MULTIPLY_ADD(a[e], b[e], accumulators[i * FRAGMENTS_N + j]);
      }
    }
}

void begin_accumulators(Work work, uint item) {
  Accums suspended = Accums(suspended_state_of(item));
  UNROLLED(i, FRAGMENTS_M * FRAGMENTS_N)
    accumulators[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Accum(0);
}

void end_accumulators(Work work, uint item) {
  Accums suspended = Accums(suspended_state_of(item));
  if (work.suspends) {
    UNROLLED(i, FRAGMENTS_M * FRAGMENTS_N) suspended.at[i * THREADS + THREAD] = accumulators[i];
  } else {
    epilogue_store(locate_destination(work.tile, item));
  }
}

#include "gemm/main_loop.glsl"
