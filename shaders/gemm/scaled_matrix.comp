#version 460
// The portable product of quantized weights and 8-bit activations, on integer cooperative matrices. Those
// give each slice's exact dot products, and plain arithmetic scales and adds them.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "gemm/load/slice.glsl"
#include "gemm/mma/dot_slice.glsl"
#include "gemm/mma/matrix_unit.glsl"

#define HAS_GUARD
#define HAS_TOTALS
#include "gemm/portable/guard.glsl"
#include "gemm/portable/terms.glsl"
#include "gemm/store/epilogue.glsl"

#define Counts coopmat<int, gl_ScopeSubgroup, UNIT_M, UNIT_N, gl_MatrixUseAccumulator>

const uint A_ROWS = TILE_M, B_ROWS = TILE_N, STEP_SLICES = TILE_K / SLICE_LENGTH;
const bool USES_SHARED = true;
#include "gemm/load/dot_weights.glsl"

#include "gemm/load/both_readers.glsl"

void publish(uint copy) {
  A_publish(copy);
  B_publish(copy);
  // Both keep the next loads behind the last uses of these. Otherwise NVIDIA's compiler loads into other
  // registers, and waits for memory before the step in order to move them.
  subgroupBarrier();
  uint zero = (A_range.least | A_range.largest | B_range.least | B_range.largest) & hidden_zero();
  A_blocks.first_row += zero;
  B_records.first_row += zero;
}

// The first row and column of one of this subgroup's units.
uvec2 corner_of(uint i, uint j) {
  return uvec2((gl_SubgroupID % WORKERS_M * REPEAT_M + i) * UNIT_M,
               (gl_SubgroupID / WORKERS_M * REPEAT_N + j) * UNIT_N);
}

const uint UNITS = REPEAT_M * REPEAT_N;
Accumulator unit_sums[UNITS];

// The multiplications that one slice takes.
const uint PASSES = SLICE_SCALES == 2u ? 2u : SLICE_LENGTH / UNIT_K;

void multiply(uint copy) {
  UNROLLED(slice, STEP_SLICES) {
    A_Fragment a[REPEAT_M * PASSES];
    Accumulator factors[REPEAT_M], second_factors[REPEAT_M];
    UNROLLED(i, REPEAT_M) {
      uint row = corner_of(i, 0u).x;
      UNROLLED(pass, PASSES) a[i * PASSES + pass] = A_bytes(copy, row, slice, pass);
      factors[i] = A_spread_factors(copy, row, slice, 0u);
      if (HAS_SECOND_FACTOR) second_factors[i] = A_spread_factors(copy, row, slice, 1u);
    }
    UNROLLED(j, REPEAT_N) {
      uint column = corner_of(0u, j).y;
      B_Fragment b = B_bytes(copy, column, slice, 0u), later_b = b;
      if (UNIT_K < SLICE_LENGTH) later_b = B_bytes(copy, column, slice, 1u);
      Accumulator b_scales = B_spread_factors(copy, column, slice, 0u), second_counts;
      if (HAS_OFFSET) second_counts = B_spread_factors(copy, column, slice, 1u);
      UNROLLED(i, REPEAT_M) {
        Counts dots = coopMatMulAdd(a[i * PASSES], b, Counts(0));
        if (SLICE_SCALES == 2u) {
          second_counts = Accumulator(coopMatMulAdd(a[i * PASSES + PASSES - 1u], later_b, Counts(0)));
        } else if (PASSES == 2u) {
          dots = coopMatMulAdd(a[i * PASSES + PASSES - 1u], later_b, dots);
        }
        // Element by element, as a driver may lose the mark against fusing from an operation on whole
        // matrices.
        Accumulator counts = Accumulator(dots), sum = unit_sums[i * REPEAT_N + j];
        Accumulator factor = factors[i], second_factor = second_factors[i];
        UNROLLED(e, uint(sum.length())) {
          precise float inner = factor[e] * counts[e];
          if (HAS_SECOND_FACTOR) inner += second_factor[e] * second_counts[e];
          precise float next = sum[e] + inner * b_scales[e];
          sum[e] = next;
        }
        unit_sums[i * REPEAT_N + j] = sum;
      }
    }
  }
}

// At the end of a chunk the sums leave the driver's fragment order through shared memory. Each lane takes
// quads that lie along D's lines.
const uint UNIT_QUADS = UNIT_M * UNIT_N / 4u, LANE_QUADS = GREATER(UNIT_QUADS / LANES, 1u);
const uint UNIT_LINE_QUADS = (D_M_MAJOR ? UNIT_M : UNIT_N) / 4u;
const uint SUM_QUADS = UNITS * LANE_QUADS;
shared vec4 units_on_way_out[THREADS / LANES * UNIT_QUADS];
Sum4 sums[SUM_QUADS], totals[SUM_QUADS];

void clear_sums() {
  UNROLLED(unit, UNITS) unit_sums[unit] = Accumulator(0.0);
}

void collect_sums() {
  uint first = gl_SubgroupID * UNIT_QUADS;
  UNROLLED(unit, UNITS) {
    coopMatStore(unit_sums[unit], units_on_way_out, first, UNIT_LINE_QUADS,
                 D_M_MAJOR ? gl_CooperativeMatrixLayoutColumnMajor : gl_CooperativeMatrixLayoutRowMajor);
    subgroupBarrier();
    UNROLLED(i, LANE_QUADS)
      sums[unit * LANE_QUADS + i] = units_on_way_out[first + i * LANES + gl_SubgroupInvocationID];
    subgroupBarrier();
  }
}

// The line and the first position of a quad in the tile.
uvec2 place_of(uint quad) {
  uint unit = quad / LANE_QUADS, index = quad % LANE_QUADS * LANES + gl_SubgroupInvocationID;
  uvec2 corner = corner_of(unit / REPEAT_N, unit % REPEAT_N);
  return (D_M_MAJOR ? corner.yx : corner) + uvec2(index / UNIT_LINE_QUADS, index % UNIT_LINE_QUADS * 4u);
}

vec4 redo_step(uint quad, vec4 quad_sums) {
  uvec2 first = place_of(quad);
  [[dont_unroll]] for (uint slice = 0u; slice < STEP_SLICES; ++slice) {
    Terms terms;
    UNROLLED(e, 4u) {
      uvec2 place = first + uvec2(0u, e);
      set_term(terms, e, A_slice(row_at(place), slice), B_slice(column_at(place), slice));
    }
    quad_sums = pinned_sum(quad_sums, pinned_terms(terms));
  }
  return quad_sums;
}

void emit_total(Destination to, uint quad) {
  emit_quad(to, place_of(quad).x, place_of(quad).y, totals[quad]);
}

#include "gemm/portable/chunk_sums.glsl"

#include "gemm/main_loop.glsl"
