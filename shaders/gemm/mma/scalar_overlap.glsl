// The scalar kernel's overlapped step. Operands are taken from shared memory one depth ahead, so the last
// depth's multiplications follow the barrier and hide the wait for the next step's first.
#define CAN_OVERLAP

// An invocation's operands at an even depth, then at an odd one.
Sum4 a_quads[2u * REPEAT_M], b_quads[2u * REPEAT_N];

void take_quads(uint copy, uint depth) {
  UNROLLED(i, REPEAT_M) a_quads[depth % 2u * REPEAT_M + i] = A_quad(copy, depth, worker().x + i * WORKERS_M);
  UNROLLED(j, REPEAT_N) b_quads[depth % 2u * REPEAT_N + j] = B_quad(copy, depth, worker().y + j * WORKERS_N);
}

void multiply_quads(uint depth) {
  UNROLLED(i, 4u * REPEAT_M) {
    Sum4 a = Sum4(a_quads[depth % 2u * REPEAT_M + i / 4u][i % 4u]);
    UNROLLED(j, REPEAT_N)
      sums[i * REPEAT_N + j] = MULTIPLY_ADD(a, b_quads[depth % 2u * REPEAT_N + j], sums[i * REPEAT_N + j]);
  }
}

void begin_overlap() { take_quads(0u, 0u); }

const uint FIRST_DEPTHS = GREATER(4u * OVERLAP_UNITS, 2u) - 2u;

void multiply_first(uint copy) {
  UNROLLED(depth, FIRST_DEPTHS) {
    take_quads(copy, depth + 1u);
    multiply_quads(depth);
  }
}

void multiply_rest(uint copy) {
  if (OVERLAPS) {
    UNROLLED(i, TILE_K - 1u - FIRST_DEPTHS) {
      take_quads(copy, FIRST_DEPTHS + i + 1u);
      multiply_quads(FIRST_DEPTHS + i);
    }
    barrier();
    take_quads(1u - copy, 0u);
    multiply_quads(TILE_K - 1u);
  } else {
    multiply(copy);
  }
}
