// The loading functions that gemm/main_loop.glsl needs, for kernels that simply call A's reader and then B's.
#ifdef READS_AHEAD
const bool HAS_CHECKED_STEPS = false;
#else
const bool HAS_CHECKED_STEPS = true;
#endif

void start(Work work) {
  A_start_reading(A_source(work));
  B_start_reading(B_source(work));
}

bool can_prefetch() { return A_can_prefetch && B_can_prefetch; }

void prefetch() {
  A_prefetch();
  B_prefetch();
}

void load_checked() {
  A_load_checked();
  B_load_checked();
}
