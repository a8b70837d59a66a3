// The software-pipelined step of the `scalar` family. Operands are loaded from shared memory one k ahead, so
// the last k's multiplications follow the barrier and hide the latency of the next step's first loads.
#define CAN_PIPELINE

// An invocation's operands at an even k, then at an odd one.
Accum4 a_quads[2u * FRAGMENTS_M], b_quads[2u * FRAGMENTS_N];

void take_quads(uint stage, uint k) {
  UNROLLED(i, FRAGMENTS_M) a_quads[k % 2u * FRAGMENTS_M + i] = A_quad(stage, k, grid_mn().x + i * GRID_M);
  UNROLLED(j, FRAGMENTS_N) b_quads[k % 2u * FRAGMENTS_N + j] = B_quad(stage, k, grid_mn().y + j * GRID_N);
}

void multiply_quads(uint k) {
  UNROLLED(i, 4u * FRAGMENTS_M) {
    Accum4 a = Accum4(a_quads[k % 2u * FRAGMENTS_M + i / 4u][i % 4u]);
    UNROLLED(j, FRAGMENTS_N)
      accumulators[i * FRAGMENTS_N + j] =
          MULTIPLY_ADD(a, b_quads[k % 2u * FRAGMENTS_N + j], accumulators[i * FRAGMENTS_N + j]);
  }
}

void begin_pipeline() { take_quads(0u, 0u); }

const uint FIRST_K_COUNT = GREATER(4u * PIPELINED_AT, 2u) - 2u;

void multiply_first(uint stage) {
  UNROLLED(k, FIRST_K_COUNT) {
    take_quads(stage, k + 1u);
    multiply_quads(k);
  }
}

void multiply_rest(uint stage) {
  if (IS_PIPELINED) {
    UNROLLED(i, TILE_K - 1u - FIRST_K_COUNT) {
      take_quads(stage, FIRST_K_COUNT + i + 1u);
      multiply_quads(FIRST_K_COUNT + i);
    }
    barrier();
    take_quads(1u - stage, 0u);
    multiply_quads(TILE_K - 1u);
  } else {
    multiply(stage);
  }
}
