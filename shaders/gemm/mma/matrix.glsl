// The MMAs of one step of the `matrix` family, one fragment along K at a time.

B_Fragment own_b_fragment(uint stage, uint row, uint k_index) {
  if (B_COPIED) return copied_fragment(stage, row, k_index);
  return B_fragment(stage, row, k_index);
}

// If these MMAs end the step, the barrier comes as soon as the fragments are out of shared memory.
void multiply_fragments(uint stage, uint k_index, bool ends_step) {
  if (A_BYPASSES_SHARED) A_prefetch_fragments((k_index + PREFETCH_DISTANCE) % FRAGMENTS_K);
  if (B_BYPASSES_SHARED) B_prefetch_fragments((k_index + PREFETCH_DISTANCE) % FRAGMENTS_K);
  A_Fragment a[A_FRAGMENTS];
  B_Fragment b[B_FRAGMENTS];
  UNROLLED(i, A_FRAGMENTS) a[i] = A_fragment(stage, i, k_index);
  UNROLLED(j, FRAGMENTS_N) {
    UNROLLED(plane, PLANES) b[PLANES * j + plane] = own_b_fragment(stage, PLANES * j + plane, k_index);
    if (IS_SPLIT_F16) {
      // A matrix unit may truncate as it adds, so it adds only one fragment along K, small terms first.
      UNROLLED(i, FRAGMENTS_M) {
        Accumulator terms = coopMatMulAdd(a[PLANES * i + PLANES - 1u], b[PLANES * j], Accumulator(0));
        terms = coopMatMulAdd(a[PLANES * i], b[PLANES * j + PLANES - 1u], terms);
        accumulators[i * FRAGMENTS_N + j] += coopMatMulAdd(a[PLANES * i], b[PLANES * j], terms);
      }
    } else if (!ends_step) {
      UNROLLED(i, FRAGMENTS_M)
        accumulators[i * FRAGMENTS_N + j] = coopMatMulAdd(a[i], b[j], accumulators[i * FRAGMENTS_N + j]);
    }
  }
  if (!ends_step) return;
  barrier();
  if (IS_SPLIT_F16) return;
  UNROLLED(j, FRAGMENTS_N) {
    UNROLLED(i, FRAGMENTS_M)
      accumulators[i * FRAGMENTS_N + j] = coopMatMulAdd(a[i], b[j], accumulators[i * FRAGMENTS_N + j]);
    // NVIDIA's compiler moves the prefetched registers soon after a loop's last barrier, and waits for memory
    // there. A scheduling barrier delays the moves; an early one leaves them MMAs to hide behind.
    if (j + 1u == DIVIDE_UP(SCHEDULING_BARRIER * FRAGMENTS_N, 4u)) subgroupBarrier();
  }
}

// Without pipelining store_shared() does this. With it, that call comes a step too early.
void take_operands() {
#ifdef FORMAT
  if (A_PACKED && IS_PIPELINED) A_take_code_tiles();
#endif
}

void multiply(uint stage) {
  take_operands();
  UNROLLED(k_index, FRAGMENTS_K) multiply_fragments(stage, k_index, false);
}

#define CAN_PIPELINE
void begin_pipeline() {}

void multiply_first(uint stage) {
  take_operands();
  UNROLLED(k_index, PIPELINED_AT) multiply_fragments(stage, k_index, false);
}

void multiply_rest(uint stage) {
  UNROLLED(i, FRAGMENTS_K - PIPELINED_AT)
    multiply_fragments(stage, PIPELINED_AT + i, IS_PIPELINED && PIPELINED_AT + i + 1u == FRAGMENTS_K);
  if (!IS_PIPELINED && SCHEDULING_BARRIER != 0u) subgroupBarrier();
}
