// The entry point of the product kernels, included last. The includer defines:
//   begin_sums(work, item), end_sums(work, item)
//   start(work)                    aims both readers
//   is_regular()                   whether whole steps can take the unchecked loads
//   read_whole(), read_ragged()    memory to registers; the last step may be read again, but not passed
//   publish(copy)                  from there to shared memory, which frees them
//   multiply(copy)
//   end_chain(work)                with HAS_TOTALS; it ends in a barrier if another chain can follow
//   USES_SHARED                    whether anything is published
//   HAS_RAGGED_STEPS               false if read_whole() is right for any step
// and with CAN_OVERLAP:
//   begin_overlap()                follows the barrier before the first overlapped step
//   multiply_first(copy)           the first OVERLAP_UNITS of an overlapped step
//   multiply_rest(copy)            the other units, with the one barrier of an overlapped step
// and with SCALES_ROWS, clear_sums(), publish_scaled(copy, scales_rows) and all of rescaling.glsl.
//
// Two habits of NVIDIA's compiler (driver 580) shape it:
// - It waits for a load where two paths meet. So the checked loads have a loop of their own, which adds in
//   the same order.
// - It delays a load until just before its use. So loads come before the barrier.

#ifdef HAS_GUARD
// Otherwise end_chain() does all the work, in integer code.
const bool ADDS_AT_ONCE = ROUNDS_TO_NEAREST;
#else
const bool ADDS_AT_ONCE = true;
#endif
const uint GAP = STEP_STRIDE - TILE_K;

// Between a step's barrier and its first multiplication the units are idle, unless another workgroup shares
// them. An overlapped step leaves nothing to do there: it publishes the next one while it multiplies.
void take_whole_steps(uint steps) {
  if (USES_SHARED) read_whole();
#ifdef CAN_OVERLAP
  if (OVERLAPS) {
    publish(0u);
    read_whole();
    barrier();
    begin_overlap();
  }
#endif
  uint step = 0u;
  [[dont_unroll]] do {
    if (USES_SHARED && BUFFERS == 1u) barrier();
#ifdef CAN_OVERLAP
    if (OVERLAPS) multiply_first(step % 2u);
#endif
    publish((OVERLAPS ? step + 1u : step) % BUFFERS);
    read_whole();
    if (USES_SHARED && !OVERLAPS) barrier();
#ifdef CAN_OVERLAP
    multiply_rest(step % BUFFERS);
#else
    multiply(step % BUFFERS);
#endif
  }
  while (++step < steps)
    ;
}

#ifndef SCALES_ROWS
const bool WATCHES_ROWS = false, is_rescaling = false;
#define publish_scaled(copy, scales_rows) publish(copy)
#endif

void take_checked_steps(Work work, uint steps) {
  start(work);
  [[dont_unroll]] do {
    read_ragged();
    if (USES_SHARED) barrier();
    publish_scaled(0u, is_rescaling);
    if (USES_SHARED) barrier();
    multiply(0u);
  }
  while (--steps != 0u)
    ;
}

void main() {
#ifdef FORMAT
  prepare_format();
#endif
  uint item = gl_WorkGroupID.x;
  do {
    Work work = locate_work(item);
#ifdef SCALES_ROWS
    begin_rows(work, item);
#endif
    begin_sums(work, item);
    for (;;) {
      if (HAS_CHAINS) take_chain(work);
      uint depth = depth_of(work);
      uint steps = DIVIDE_UP(depth, STEP_STRIDE),
           whole = HAS_RAGGED_STEPS ? (depth + GAP) / STEP_STRIDE : steps;

      Work rest = work;
      if (ADDS_AT_ONCE && whole != 0u && !is_rescaling) {
        Work head = work;
        head.end_k = min(work.first_k + whole * STEP_STRIDE - GAP, work.end_k);
        start(head);
        if (is_regular()) {
          take_whole_steps(whole);
          rest.first_k = head.end_k + GAP;
          steps -= whole;
        }
      }

#ifdef SCALES_ROWS
      // One jump passes all the code for rare inputs.
      if (all_rows_fit(work, item) && steps == 0u) break;
      // A new start loops round the checked steps alone. Round the whole steps too, it would have the
      // compiler hoist indices that then take their registers.
      for (;;)
#endif
      {
        if (ADDS_AT_ONCE && (HAS_RAGGED_STEPS || WATCHES_ROWS) && steps != 0u)
          take_checked_steps(rest, steps);
#ifdef SCALES_ROWS
        if (WATCHES_ROWS || HAS_STORED_TOPS) {
          if (HAS_CHAINS ? work.next_step % chain_steps() == 0u : !work.suspends) restore_sums();
        }
#endif
#ifdef HAS_TOTALS
        if (HAS_CHAINS) end_chain(work);
#endif
#ifdef SCALES_ROWS
        if (!WATCHES_ROWS) break;
        if (HAS_CHAINS && work.next_step != work.end_step) break;
        if (!must_start_over(work, item)) break;
        clear_sums();
        if (HAS_CHAINS) {
          work.next_step = 0u;
          break;
        }
        rest = work;
        steps = DIVIDE_UP(depth_of(work), STEP_STRIDE);
#endif
      }

      if (!HAS_CHAINS) break;
      if (work.next_step == work.end_step) break;
    }

    if (has_columns(work.tile)) end_sums(work, item);
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < item_count());
  leave_mark(args.marks);
}
