// Numbers the rows that an invocation of workgroup_reader.glsl meets. They are the same few in every step, so
// it can keep a slot for each: one for each run, or one for each element of a run. The includer defines
// SIDE(name).

const bool SIDE(RUNS_SHARE_ROWS) = THREADS % SIDE(LINE_RUNS) == 0u;
const uint SIDE(SLOTS) = SIDE(K_MAJOR) ? SIDE(RUNS)
                                       : SIDE(RUN_LENGTH) * (SIDE(RUNS_SHARE_ROWS) ? 1u : SIDE(RUNS));

uint SIDE(slot)(uint run, uint element) {
  return SIDE(K_MAJOR) ? run : (SIDE(RUNS_SHARE_ROWS) ? 0u : run * SIDE(RUN_LENGTH)) + element;
}

uint SIDE(slot_row)(uint slot) {
  if (SIDE(K_MAJOR)) return SIDE(place)(slot).x;
  return SIDE(place)(slot / SIDE(RUN_LENGTH)).y * SIDE(RUN_LENGTH) + slot % SIDE(RUN_LENGTH);
}
