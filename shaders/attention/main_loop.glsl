// The entry point of attention's main kernels, included last. A kernel supplies:
//   prefetch(step)       starts the loads of a step.
//   begin_item()         sets up shared memory. A barrier follows.
//   begin_queries()      starts on the queries, while other invocations read the mask. A barrier follows.
//   clear_sums()         starts all rows from nothing.
//   move_state(saves)    saves or restores all that a stopped item needs.
//   end_queries()        finishes them, if any step is seen.
//   attend(first, end)   takes a run of steps, the first of which has been prefetched.
//   finish_item()        stores the result.

bool scans_mask() { return has_mask() && !is_classified(); }
uint end_word() { return DIVIDE_UP(end_step(), 32u); }

void begin_classes() {
  [[dont_unroll]] for (uint word = THREAD; word < end_word(); word += THREADS) {
    uvec2 classes = classes_by_position(word);
    if (is_classified()) {
      uvec2 stored = stored_classes().at[word];
      classes = uvec2(classes.x & stored.x, classes.y | stored.y);
    }
    seen_steps[word] = scans_mask() ? 0u : classes.x;
    mixed_steps[word] = classes.y;
  }
}

void scan_classes() {
  [[dont_unroll]] for (uint word = first_step() / 32u; word < end_word(); ++word) {
    uint in_reach = classes_by_position(word).x;
    uvec2 classes = in_reach != 0u ? scan_mask(word) & in_reach : uvec2(0u);
    if (classes.x != 0u) atomicOr(seen_steps[word], classes.x);
    if (classes.y != 0u) atomicOr(mixed_steps[word], classes.y);
  }
}

// The first step from `step` on that is seen, or that is not; end_step() if there is none.
uint next_step(uint step, bool is_seen) {
  uint found = end_step();
  [[dont_unroll]] while (step < found) {
    uint bits = (is_seen ? seen_steps[step / 32u] : ~seen_steps[step / 32u]) >> (step % 32u);
    if (bits != 0u) found = min(found, step + uint(findLSB(bits)));
    step = (step | 31u) + 1u;
  }
  return found;
}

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
