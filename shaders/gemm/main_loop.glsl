// The K loop (main loop) and entry point of the GEMM kernels, included last. One iteration is a step. The
// includer defines:
//   begin_accumulators(work, item), end_accumulators(work, item)
//   start(work)            points both operands' readers at the work's first step
//   can_prefetch()         whether whole steps are aligned enough for unchecked loads
//   prefetch()             loads the next step into registers, unchecked; after the last, the last again
//   load_checked()         the same with bounds checks, at any alignment
//   store_shared(stage)    stores those registers to shared memory, which frees them
//   multiply(stage)        the MMAs of one step
//   end_partial(work)      with HAS_TOTALS; it ends in a barrier if another partial sum can follow
//   USES_SHARED            whether anything is stored to shared memory
//   HAS_CHECKED_STEPS      false if prefetch() is right for any step
//   READS_AHEAD            optional: a chunk's last step prefetches the next chunk's first, and sets
//                          is_prefetched. Whatever else uses the readers must clear that
// and with CAN_PIPELINE:
//   begin_pipeline()       follows the barrier before the first pipelined step
//   multiply_first(stage)  the first PIPELINED_AT fragments along K of a pipelined step
//   multiply_rest(stage)   the other fragments, with the one barrier of a pipelined step
// and with SCALES_ROWS: clear_accumulators(), unscale_accumulators(), store_shared_scaled(stage, scales_rows)
// and all of rescaling.glsl.
//
// Two habits of NVIDIA's compiler (driver 580) shape it:
// - It waits for a load where two paths meet. So the checked loads have a loop of their own, which adds in
//   the same order.
// - It delays a load until just before its use. So loads come before the barrier.

#ifdef HAS_GUARD
// If this is false, end_partial() does all the arithmetic, in integer code.
const bool HAS_USABLE_FLOATS = ROUNDS_TO_NEAREST;
#else
const bool HAS_USABLE_FLOATS = true;
#endif
const uint GAP = STEP_STRIDE - TILE_K;

// Between a step's barrier and its first MMA the matrix units are idle, unless another workgroup shares them.
// Software pipelining closes that gap: with double buffering, a step stores the next one to shared memory
// between its own MMAs.
void unchecked_k_loop(uint steps) {
#ifdef CAN_PIPELINE
  if (IS_PIPELINED) {
    store_shared(0u);
    prefetch();
    barrier();
    begin_pipeline();
  }
#endif
  uint step = 0u;
  [[dont_unroll]] do {
    if (USES_SHARED && STAGES == 1u) barrier();
#ifdef CAN_PIPELINE
    if (IS_PIPELINED) multiply_first(step % 2u);
#endif
    store_shared((IS_PIPELINED ? step + 1u : step) % STAGES);
    prefetch();
    if (USES_SHARED && !IS_PIPELINED) barrier();
#ifdef CAN_PIPELINE
    multiply_rest(step % STAGES);
#else
    multiply(step % STAGES);
#endif
  }
  while (++step < steps)
    ;
}

#ifndef SCALES_ROWS
const bool TRACKS_ROW_AMAX = false, is_rescaling = false;
#define store_shared_scaled(stage, scales_rows) store_shared(stage)
#endif

void checked_k_loop(Work work, uint steps) {
  start(work);
  [[dont_unroll]] do {
    load_checked();
    if (USES_SHARED) barrier();
    store_shared_scaled(0u, is_rescaling);
    if (USES_SHARED) barrier();
    multiply(0u);
  }
  while (--steps != 0u)
    ;
}

void main() {
#if defined(FORMAT) && defined(MMA_F16)
  if (A_PACKED) {
    prepare_code_tiles();
  } else {
    prepare_format();
  }
#elif defined(FORMAT)
  prepare_format();
#endif
  uint item = gl_WorkGroupID.x;
  do {
    Work work = locate_work(item);
#ifdef SCALES_ROWS
    begin_rows(work, item);
#endif
    begin_accumulators(work, item);
#ifdef READS_AHEAD
    is_prefetched = false;
#endif
    for (;;) {
      if (HAS_PARTIALS) next_partial(work);
      uint k_length = k_length_of(work);
      uint steps = DIVIDE_UP(k_length, STEP_STRIDE),
           whole = HAS_CHECKED_STEPS ? (k_length + GAP) / STEP_STRIDE : steps;
      if (HAS_CHECKED_STEPS && LOADS_IN_STEP) whole = 0u;

      Work rest = work;
      if (HAS_USABLE_FLOATS && whole != 0u && !is_rescaling) {
        Work head = work;
        head.end_k = min(work.first_k + whole * STEP_STRIDE - GAP, work.end_k);
        // Mesa's compilers spill if other kernels have these branches, even on a constant.
#ifdef READS_AHEAD
        if (READS_AHEAD) head.end_k = work.tile.k;
        if (!is_prefetched) start(head);
#else
        start(head);
#endif
        if (can_prefetch()) {
#ifdef READS_AHEAD
          if (!is_prefetched) prefetch();
          is_prefetched = READS_AHEAD;
#else
          if (USES_SHARED) prefetch();
#endif
          unchecked_k_loop(whole);
          rest.first_k = head.end_k + GAP;
          steps -= whole;
        }
      }

#ifdef SCALES_ROWS
      // In the usual case, one jump skips all the code for rare inputs.
      if (all_rows_fit(work, item) && steps == 0u) break;
      // A restart with scales repeats only the checked loop. If this loop enclosed the unchecked one too, the
      // compiler would hoist indices out of it, and they would take that loop's registers.
      for (;;)
#endif
      {
        if (HAS_USABLE_FLOATS && (HAS_CHECKED_STEPS || TRACKS_ROW_AMAX) && steps != 0u)
          checked_k_loop(rest, steps);
#ifdef SCALES_ROWS
        if (TRACKS_ROW_AMAX || HAS_STORED_AMAX) {
          if (HAS_PARTIALS ? work.next_step % partial_steps() == 0u : !work.suspends) unscale_accumulators();
        }
#endif
#ifdef HAS_TOTALS
        if (HAS_PARTIALS) end_partial(work);
#endif
#ifdef SCALES_ROWS
        if (!TRACKS_ROW_AMAX) break;
        if (HAS_PARTIALS && work.next_step != work.end_step) break;
        if (!must_restart(work, item)) break;
        clear_accumulators();
        if (HAS_PARTIALS) {
          work.next_step = 0u;
          break;
        }
        rest = work;
        steps = DIVIDE_UP(k_length_of(work), STEP_STRIDE);
#endif
      }

      if (!HAS_PARTIALS) break;
      if (work.next_step == work.end_step) break;
    }

    if (has_columns(work.tile)) end_accumulators(work, item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < item_count());
  leave_mark(args.marks);
}
