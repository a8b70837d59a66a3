// The layout of one MMA operand in shared memory, where it has the MMA's element type and keeps its major
// order. The includer defines SIDE(name), SIDE(SHARED_ROWS) and SIDE(SHARED_START).

const uint SIDE(STRIDE) = STAGED_STRIDE(SIDE(SHARED_ROWS), SIDE(K_MAJOR));

uint SIDE(stage_start)(uint stage) {
  return SIDE(SHARED_START) + stage * STAGED_SIZE(SIDE(SHARED_ROWS), SIDE(K_MAJOR));
}

// `row` and `k_index` count fragments.
uint SIDE(fragment_start)(uint stage, uint row, uint k_index) {
  return SIDE(stage_start)(stage) +
         (SIDE(K_MAJOR) ? row * SIDE(MMA_ROWS) * SIDE(STRIDE) + k_index * (MMA_K / MMA_RUN_LENGTH)
                        : k_index * MMA_K * SIDE(STRIDE) + row * (SIDE(MMA_ROWS) / MMA_RUN_LENGTH));
}

const int SIDE(SHARED_LAYOUT) = SIDE(K_MAJOR) == SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor
                                                               : gl_CooperativeMatrixLayoutColumnMajor;

SIDE(Fragment) SIDE(staged_fragment)(uint stage, uint row, uint k_index) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, shared_memory, SIDE(fragment_start)(stage, row, k_index), SIDE(STRIDE),
              SIDE(SHARED_LAYOUT));
  return fragment;
}
