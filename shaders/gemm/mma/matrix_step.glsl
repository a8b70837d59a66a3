// One step of the matrix kernel, a unit of depth at a time.

B_Fragment own_b_fragment(uint copy, uint row, uint depth) {
  if (B_COPIED) return copied_fragment(copy, row, depth);
  return B_fragment(copy, row, depth);
}

// If it `ends_step`, the barrier comes as soon as the fragments are out of shared memory.
void multiply_units(uint copy, uint depth, bool ends_step) {
  if (A_REFILLS) A_refill((depth + UNITS_AHEAD) % REPEAT_K);
  if (B_REFILLS) B_refill((depth + UNITS_AHEAD) % REPEAT_K);
  A_Fragment a[A_REPEAT];
  B_Fragment b[B_REPEAT];
  UNROLLED(i, A_REPEAT) a[i] = A_fragment(copy, i, depth);
  UNROLLED(j, REPEAT_N) {
    UNROLLED(plane, PLANES) b[PLANES * j + plane] = own_b_fragment(copy, PLANES * j + plane, depth);
    if (MULTIPLIES_PAIRS) {
      // A matrix unit may truncate its sums, so they leave it after one unit of depth, small terms first.
      UNROLLED(i, REPEAT_M) {
        Accumulator terms = coopMatMulAdd(a[PLANES * i + PLANES - 1u], b[PLANES * j], Accumulator(0));
        terms = coopMatMulAdd(a[PLANES * i], b[PLANES * j + PLANES - 1u], terms);
        sums[i * REPEAT_N + j] += coopMatMulAdd(a[PLANES * i], b[PLANES * j], terms);
      }
    } else if (!ends_step) {
      UNROLLED(i, REPEAT_M) sums[i * REPEAT_N + j] = coopMatMulAdd(a[i], b[j], sums[i * REPEAT_N + j]);
    }
  }
  if (!ends_step) return;
  barrier();
  if (MULTIPLIES_PAIRS) return;
  UNROLLED(j, REPEAT_N) {
    UNROLLED(i, REPEAT_M) sums[i * REPEAT_N + j] = coopMatMulAdd(a[i], b[j], sums[i * REPEAT_N + j]);
    // NVIDIA's compiler moves the next step's loaded registers soon after a loop's last barrier, and waits
    // for memory there. A fence puts that off; an early one leaves the moves multiplications to hide behind.
    if (j + 1u == DIVIDE_UP(FENCE_QUARTERS * REPEAT_N, 4u)) subgroupBarrier();
  }
}

// Otherwise publish() does this, which in an overlapped step is a step ahead.
void take_operands() {
#ifdef FORMAT
  if (A_PACKED && OVERLAPS) A_take_bundles();
#endif
}

void multiply(uint copy) {
  take_operands();
  UNROLLED(depth, REPEAT_K) multiply_units(copy, depth, false);
}

#define CAN_OVERLAP
void begin_overlap() {}

void multiply_first(uint copy) {
  take_operands();
  UNROLLED(depth, OVERLAP_UNITS) multiply_units(copy, depth, false);
}

void multiply_rest(uint copy) {
  UNROLLED(i, REPEAT_K - OVERLAP_UNITS)
    multiply_units(copy, OVERLAP_UNITS + i, OVERLAPS && OVERLAP_UNITS + i + 1u == REPEAT_K);
  if (!OVERLAPS && FENCE_QUARTERS != 0u) subgroupBarrier();
}
