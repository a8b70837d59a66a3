// Multiplies quantized weights by quantized activations on int8 matrix units (tensor cores). The MMAs give
// each sub-block's exact dot products, and plain arithmetic scales and adds them.
#define Counts coopmat<int, gl_ScopeSubgroup, MMA_M, MMA_N, gl_MatrixUseAccumulator>

// The first row and column of one of this subgroup's fragments.
uvec2 corner_of(uint i, uint j) {
  return uvec2((gl_SubgroupID % GRID_M * FRAGMENTS_M + i) * MMA_M,
               (gl_SubgroupID / GRID_M * FRAGMENTS_N + j) * MMA_N);
}

const uint FRAGMENT_COUNT = FRAGMENTS_M * FRAGMENTS_N;
Accumulator fragment_sums[FRAGMENT_COUNT];

// The MMAs that one sub-block takes.
const uint PASSES = SUB_BLOCK_SCALES == 2u ? 2u : SUB_BLOCK_LENGTH / MMA_K;

void multiply(uint stage) {
  UNROLLED(sub_block, STEP_SUB_BLOCKS) {
    A_Fragment a[FRAGMENTS_M * PASSES];
    Accumulator factors[FRAGMENTS_M], second_factors[FRAGMENTS_M];
    UNROLLED(i, FRAGMENTS_M) {
      uint row = corner_of(i, 0u).x;
      UNROLLED(pass, PASSES) a[i * PASSES + pass] = A_bytes(stage, row, sub_block, pass);
      factors[i] = A_spread_factors(stage, row, sub_block, 0u);
      if (HAS_SECOND_FACTOR) second_factors[i] = A_spread_factors(stage, row, sub_block, 1u);
    }
    UNROLLED(j, FRAGMENTS_N) {
      uint column = corner_of(0u, j).y;
      B_Fragment b = B_bytes(stage, column, sub_block, 0u), later_b = b;
      if (MMA_K < SUB_BLOCK_LENGTH) later_b = B_bytes(stage, column, sub_block, 1u);
      Accumulator b_scales = B_spread_factors(stage, column, sub_block, 0u), second_counts;
      if (HAS_OFFSET && SUB_BLOCK_SCALES == 1u)
        second_counts = B_spread_factors(stage, column, sub_block, 1u);
      UNROLLED(i, FRAGMENTS_M) {
        Counts dots = coopMatMulAdd(a[i * PASSES], b, Counts(0));
        if (SUB_BLOCK_SCALES == 2u) {
          second_counts = Accumulator(coopMatMulAdd(a[i * PASSES + PASSES - 1u], later_b, Counts(0)));
        } else if (PASSES == 2u) {
          dots = coopMatMulAdd(a[i * PASSES + PASSES - 1u], later_b, dots);
        }
        // Element by element, as a driver may drop NoContraction from an operation on whole matrices.
        Accumulator counts = Accumulator(dots), sum = fragment_sums[i * FRAGMENTS_N + j];
        Accumulator factor = factors[i], second_factor = second_factors[i];
        Accumulator first_offset, last_offset, first_sum, last_sum;
        if (HAS_TWO_OFFSETS) {
          first_offset = A_spread_factors(stage, corner_of(i, 0u).x, sub_block, 2u);
          last_offset = A_spread_factors(stage, corner_of(i, 0u).x, sub_block, 3u);
          first_sum = B_spread_factors(stage, column, sub_block, 2u);
          last_sum = B_spread_factors(stage, column, sub_block, 3u);
        }
        UNROLLED(e, uint(sum.length())) {
#ifdef PORTABLE
          precise float inner = factor[e] * counts[e];
          if (HAS_SECOND_FACTOR) inner += second_factor[e] * second_counts[e];
          if (HAS_TWO_OFFSETS) inner = inner + first_offset[e] * first_sum[e] + last_offset[e] * last_sum[e];
          precise float next = sum[e] + inner * b_scales[e];
          sum[e] = next;
#else
          float inner = factor[e] * counts[e];
          if (SUB_BLOCK_SCALES == 2u) inner = fma(second_factor[e], second_counts[e], inner);
          if (HAS_TWO_OFFSETS)
            inner = fma(last_offset[e], last_sum[e], fma(first_offset[e], first_sum[e], inner));
          sum[e] = fma(inner, b_scales[e], sum[e]);
          // At this level the activations' second factor is their sum, with its scale.
          if (HAS_OFFSET && SUB_BLOCK_SCALES == 1u) sum[e] = fma(second_factor[e], second_counts[e], sum[e]);
#endif
        }
        fragment_sums[i * FRAGMENTS_N + j] = sum;
      }
    }
  }
}

// At the end the sums pass through shared memory, to leave the driver's fragment order.
// Each lane takes quads that are contiguous in D.
const uint FRAGMENT_QUADS = MMA_M * MMA_N / 4u, LANE_QUADS = GREATER(FRAGMENT_QUADS / LANES, 1u);
const uint FRAGMENT_LINE_QUADS = (D_M_MAJOR ? MMA_M : MMA_N) / 4u;
const uint ACCUM_QUADS = FRAGMENT_COUNT * LANE_QUADS;
shared vec4 shared_sums[THREADS / LANES * FRAGMENT_QUADS];
Accum4 accumulators[ACCUM_QUADS];

void clear_accumulators() {
  UNROLLED(fragment, FRAGMENT_COUNT) fragment_sums[fragment] = Accumulator(0.0);
}

void collect_accumulators() {
  uint first = gl_SubgroupID * FRAGMENT_QUADS;
  UNROLLED(fragment, FRAGMENT_COUNT) {
    coopMatStore(fragment_sums[fragment], shared_sums, first, FRAGMENT_LINE_QUADS,
                 D_M_MAJOR ? gl_CooperativeMatrixLayoutColumnMajor : gl_CooperativeMatrixLayoutRowMajor);
    subgroupBarrier();
    UNROLLED(i, LANE_QUADS)
      accumulators[fragment * LANE_QUADS + i] = shared_sums[first + i * LANES + gl_SubgroupInvocationID];
    subgroupBarrier();
  }
}

// The line and the first position of a quad in the tile.
uvec2 place_of(uint quad) {
  uint fragment = quad / LANE_QUADS, index = quad % LANE_QUADS * LANES + gl_SubgroupInvocationID;
  uvec2 corner = corner_of(fragment / FRAGMENTS_N, fragment % FRAGMENTS_N);
  return (D_M_MAJOR ? corner.yx : corner) +
         uvec2(index / FRAGMENT_LINE_QUADS, index % FRAGMENT_LINE_QUADS * 4u);
}
