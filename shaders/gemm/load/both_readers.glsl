// The reading half of what product_main.glsl needs, for kernels whose two operands are plain readers.
const bool HAS_RAGGED_STEPS = true;

void start(Work work) {
  A_start_reading(A_source(work));
  B_start_reading(B_source(work));
}

bool is_regular() { return A_is_regular && B_is_regular; }

void read_whole() {
  A_read_whole();
  B_read_whole();
}

void read_ragged() {
  A_read_ragged();
  B_read_ragged();
}
