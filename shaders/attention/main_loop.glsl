// The entry point of attention's main kernels, included last. A kernel supplies:
//   prefetch(step)       starts the loads of a step.
//   begin_item()         sets up shared memory. A barrier follows.
//   begin_queries()      starts on the queries, while other invocations read the mask. A barrier follows.
//   clear_sums()         starts all rows from nothing.
//   move_state(saves)    saves or restores all that a stopped item needs.
//   end_queries()        finishes them, if any step is seen.
//   attend(first, end)   takes a run of steps, the first of which has been prefetched.
//   finish_item()        stores the result.
#include "attention/steps.glsl"

void main() {
  if (KEY_TYPE == TYPE_IQ4_NL || VALUE_TYPE == TYPE_IQ4_NL) iq4_nl_prepare();
  uint item = first_item() + gl_WorkGroupID.x;
  do {
    locate_tile(item);
    locate_cache();
    begin_classes();
    begin_item();
    barrier();
    begin_queries();
    if (scans_mask()) scan_classes();
    // The first step is usually seen. Any earlier, the mask and the queries would wait behind its loads.
    prefetch(first_step());
    barrier();
    clear_sums();
    if (first_step() != 0u) move_state(false);
    uint first = next_step(first_step(), true);
    if (first < end_step()) {
      end_queries();
      [[dont_unroll]] do {
        uint end = next_step(first, false);
        if (first != first_step()) prefetch(first);
        attend(first, end);
        first = next_step(end, true);
      }
      while (first < end_step())
        ;
    }
    if (end_step() != chunk_steps()) {
      move_state(true);
    } else {
      finish_item();
    }
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < end_item());
  leave_mark(args.marks);
}
