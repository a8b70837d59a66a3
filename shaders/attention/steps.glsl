// Finds the steps that an item must take, by the classes of classes.glsl.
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
