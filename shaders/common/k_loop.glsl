// The loop over k of every product kernel. The includer defines:
//   start(work), is_regular()     aim both readers; whether whole steps can take the unchecked loads
//   read_early(stage, ragged)     loads whose registers are free again once published
//   publish(stage, copy)          registers to shared memory
//   multiply(stage, copy)
//   read_late(stage, ragged)      loads whose registers are free again once multiplied
//   USES_SHARED                   whether anything is published
//
// There are two loops because a branch round a load makes the compiler wait for that load where the paths
// meet. Both add in the same order.

// No branch, and STAGES steps in flight. Readers repeat their last step rather than pass it.
void take_whole_steps(uint steps) {
  UNROLLED(stage, STAGES) {
    read_early(stage, false);
    read_late(stage, false);
  }
  uint step = 0u;
  [[dont_unroll]] do {
    UNROLLED(stage, STAGES) {
      uint copy = STAGES % BUFFERS == 0u ? stage % BUFFERS : (step + stage) % BUFFERS;
      if (USES_SHARED && BUFFERS == 1u) barrier();
      publish(stage, copy);
      if (USES_SHARED) barrier();
      read_early(stage, false);
      multiply(stage, copy);
      read_late(stage, false);
    }
    step += STAGES;
  } while (step < steps);
}

void take_ragged_steps(uint steps) {
  [[dont_unroll]] for (uint step = 0u; step < steps; ++step) {
    read_early(0u, true);
    read_late(0u, true);
    if (USES_SHARED) barrier();
    publish(0u, 0u);
    if (USES_SHARED) barrier();
    multiply(0u, 0u);
  }
}

void accumulate(Work work) {
  if (work.first_k >= work.end_k) return;
  uint whole = (work.end_k - work.first_k) / (STAGES * TILE_K) * STAGES;
  Work head = work;
  head.end_k = work.first_k + whole * TILE_K;
  start(head);
  if (whole != 0u && is_regular()) {
    take_whole_steps(whole);
    work.first_k = head.end_k;
  }
  if (work.first_k == work.end_k) return;
  start(work);
  take_ragged_steps(DIVIDE_UP(work.end_k - work.first_k, TILE_K));
}
