// Adds up the chunks (contiguous partial sums) of a portable tile, and redoes any that guard.glsl rejects.
// The includer defines the readers, accumulators[ACCUM_QUADS], and:
//   clear_accumulators()     called before a chunk's steps
//   collect_accumulators()   called after them; it leaves the chunk's result in accumulators[]
//   redo_step(quad, sum)     adds the step in shared memory to one quad, with pinned operations
//   emit_total(to, quad)
//   store_to_redo(stage)     if store_shared() is right only for a chunk that the guard accepts
//
// This array and the includer's totals[ACCUM_QUADS] are indexed at run time, so compilers keep them in
// memory. They are touched once a chunk, which leaves the registers to the accumulators. In split-K an item
// is one chunk, whose accumulators are its totals and stay in registers.
#ifndef store_to_redo
#define store_to_redo store_shared
#endif
Accum4 redone[ACCUM_QUADS];
bool totals_are_safe;

void begin_chunk() {
  clear_accumulators();
  is_redoing = false;
  reset_guard();
}

void begin_accumulators(Work work, uint item) {
  Accums4 suspended = Accums4(suspended_state_of(item));
  totals_are_safe = true;
  if (!SPLIT_K) {
    [[dont_unroll]] for (uint i = 0u; i < ACCUM_QUADS; ++i) {
      totals[i] = work.resumes ? suspended.at[i * THREADS + THREAD] : Accum4(0);
      if (work.resumes && !are_safe_addends(totals[i])) totals_are_safe = false;
    }
  }
  begin_chunk();
}

void redo_chunk(Work work) {
  is_redoing = true;
#ifdef READS_AHEAD
  is_prefetched = false;
#endif
  [[dont_unroll]] for (uint i = 0u; i < ACCUM_QUADS; ++i) redone[i] = Accum4(0);
  uint steps = DIVIDE_UP(k_length_of(work), TILE_K);
  if (steps != 0u) start(work);
  [[dont_unroll]] for (; steps != 0u; --steps) {
    load_checked();
    barrier();
    store_to_redo(0u);
    barrier();
    [[dont_unroll]] for (uint i = 0u; i < ACCUM_QUADS; ++i) redone[i] = redo_step(i, redone[i]);
  }
}

void end_partial(Work work) {
  bool is_safe = ROUNDS_TO_NEAREST && chunk_is_safe();
  if (is_safe) {
    collect_accumulators();
  } else {
    redo_chunk(work);
  }
  if (SPLIT_K) {
    UNROLLED(i, ACCUM_QUADS) totals[i] = accumulators[i];
    if (!is_safe)
      UNROLLED(i, ACCUM_QUADS) totals[i] = redone[i];
  } else if (is_safe && totals_are_safe) {
    UNROLLED(i, ACCUM_QUADS) totals[i] = device_sum(totals[i], accumulators[i]);
  } else {
    if (is_safe)
      UNROLLED(i, ACCUM_QUADS) redone[i] = accumulators[i];
    totals_are_safe = true;
    [[dont_unroll]] for (uint i = 0u; i < ACCUM_QUADS; ++i) {
      totals[i] = pinned_sum(totals[i], redone[i]);
      if (!are_safe_addends(totals[i])) totals_are_safe = false;
    }
  }
  barrier();
  begin_chunk();
}

void end_accumulators(Work work, uint item) {
  Accums4 suspended = Accums4(suspended_state_of(item));
  Destination to = locate_destination(work.tile, item);
  if (SPLIT_K) {
    UNROLLED(quad, ACCUM_QUADS) emit_total(to, quad);
  } else {
    [[dont_unroll]] for (uint quad = 0u; quad < ACCUM_QUADS; ++quad) {
      if (work.suspends) {
        suspended.at[quad * THREADS + THREAD] = totals[quad];
      } else {
        emit_total(to, quad);
      }
    }
  }
}
