// The totals of a portable tile, over its chunks. The includer defines the readers, sums[SUM_QUADS], and:
//   clear_sums(), collect_sums()   before and after a chunk's steps; the second leaves its result in sums[]
//   redo_step(quad, sum)           adds the published step to one quad, with pinned operations
//   emit_total(to, quad)
//
// This array and the includer's totals[SUM_QUADS] are indexed at run time, so compilers keep them in memory.
// They are touched once a chunk, and the registers are left to the sums. In a SPLIT product an item is one
// chunk, whose sums are its totals and stay in registers.
Sum4 redone[SUM_QUADS];
bool totals_are_safe;

void begin_chunk() {
  clear_sums();
  is_redoing = false;
  begin_watching();
}

void begin_sums(Work work, uint item) {
  Sums4 suspended = Sums4(suspended_sums_of(item));
  totals_are_safe = true;
  if (!SPLIT) {
    [[dont_unroll]] for (uint i = 0u; i < SUM_QUADS; ++i) {
      totals[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Sum4(0);
      if (work.resumes && !are_safe_addends(totals[i])) totals_are_safe = false;
    }
  }
  begin_chunk();
}

void redo_chunk(Work work) {
  is_redoing = true;
  [[dont_unroll]] for (uint i = 0u; i < SUM_QUADS; ++i) redone[i] = Sum4(0);
  uint steps = DIVIDE_UP(depth_of(work), TILE_K);
  if (steps != 0u) start(work);
  [[dont_unroll]] for (; steps != 0u; --steps) {
    read_ragged();
    barrier();
    publish(0u);
    barrier();
    [[dont_unroll]] for (uint i = 0u; i < SUM_QUADS; ++i) redone[i] = redo_step(i, redone[i]);
  }
}

void end_chain(Work work) {
  bool is_safe = ROUNDS_TO_NEAREST && chunk_is_safe();
  if (is_safe) {
    collect_sums();
  } else {
    redo_chunk(work);
  }
  if (SPLIT) {
    UNROLLED(i, SUM_QUADS) totals[i] = sums[i];
    if (!is_safe)
      UNROLLED(i, SUM_QUADS) totals[i] = redone[i];
  } else if (is_safe && totals_are_safe) {
    UNROLLED(i, SUM_QUADS) totals[i] = device_sum(totals[i], sums[i]);
  } else {
    if (is_safe)
      UNROLLED(i, SUM_QUADS) redone[i] = sums[i];
    totals_are_safe = true;
    [[dont_unroll]] for (uint i = 0u; i < SUM_QUADS; ++i) {
      totals[i] = pinned_sum(totals[i], redone[i]);
      if (!are_safe_addends(totals[i])) totals_are_safe = false;
    }
  }
  barrier();
  begin_chunk();
}

void end_sums(Work work, uint item) {
  Sums4 suspended = Sums4(suspended_sums_of(item));
  Destination to = locate_destination(work.tile, item);
  if (SPLIT) {
    UNROLLED(quad, SUM_QUADS) emit_total(to, quad);
  } else {
    [[dont_unroll]] for (uint quad = 0u; quad < SUM_QUADS; ++quad) {
      if (work.suspends) {
        suspended.at[quad * THREADS + THREAD] = totals[quad];
      } else {
        emit_total(to, quad);
      }
    }
  }
}
