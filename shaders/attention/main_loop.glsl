// The entry point of attention's main kernels, included last. A kernel supplies:
//   begin_kernel()       sets up shared memory. A barrier follows.
//   begin_item()         may start the loads of the first step. A barrier follows.
//   clear_sums()         starts all rows from nothing.
//   move_state(saves)    saves or restores all that a stopped item needs.
//   attend(step)         loads the queries, and takes that step and all later ones that are seen.
//   finish_item()        stores the result.

void classify_steps() {
  bool scans = has_mask() && !is_classified();
  uint end_word = DIVIDE_UP(end_step(), 32u);
  for (uint word = THREAD; word < end_word; word += THREADS) {
    uvec2 classes = classes_by_position(word);
    if (is_classified()) {
      uvec2 stored = stored_classes().at[word];
      classes = uvec2(classes.x & stored.x, classes.y | stored.y);
    }
    seen_steps[word] = scans ? 0u : classes.x;
    mixed_steps[word] = classes.y;
  }
  barrier();
  if (scans) {
    for (uint word = first_step() / 32u; word < end_word; ++word) {
      uint in_reach = classes_by_position(word).x;
      uvec2 classes = in_reach != 0u ? scan_mask(word) & in_reach : uvec2(0u);
      if (classes.x != 0u) atomicOr(seen_steps[word], classes.x);
      if (classes.y != 0u) atomicOr(mixed_steps[word], classes.y);
    }
    barrier();
  }
  step_word = first_step() / 32u;
  steps_ahead = seen_steps[step_word];
}

void main() {
  if (KEY_TYPE == TYPE_IQ4_NL || VALUE_TYPE == TYPE_IQ4_NL) iq4_nl_prepare();
  begin_kernel();
  uint item = first_item() + gl_WorkGroupID.x;
  do {
    locate_tile(item);
    begin_item();
    classify_steps();
    clear_sums();
    if (first_step() != 0u) move_state(false);
    uint step = next_step();
    if (step != NO_STEP) attend(step);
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
