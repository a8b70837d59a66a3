// Adds the vector kernel's sums over its workers along k, DRAIN_UNITS columns a round, in a fixed tree.
// Shared memory does it on every device; subgroup arithmetic is optional, and wrong on some drivers.

const uint ROUND_SUMS = TILE_M * DRAIN_UNITS;
const uint FAN_IN = 12u;
// An odd pitch puts the workers along k in different banks.
const uint GATHER_PITCH = ROUND_SUMS | 1u;
shared Sum gathered[WORKERS_K * GATHER_PITCH];

// Folds `width` sets of sums into the first `folded`.
void fold(uint width, uint folded) {
  for (uint index = THREAD; index < folded * ROUND_SUMS; index += THREADS) {
    uint set = index / ROUND_SUMS, first = set * GATHER_PITCH + index % ROUND_SUMS;
    precise Sum total = gathered[first];
    UNROLLED(i, FAN_IN - 1u) {
      if (set + (i + 1u) * folded < width) total += gathered[first + (i + 1u) * folded * GATHER_PITCH];
    }
    gathered[first] = total;
  }
}

void drain(Destination to) {
  [[dont_unroll]] for (uint round = 0u; round < REPEAT_N / DRAIN_UNITS; ++round) {
    // Registers cannot be indexed at run time, so every round tests for its own columns.
    UNROLLED(j, REPEAT_N)
      UNROLLED(i, REPEAT_M) {
        uint place = j % DRAIN_UNITS * TILE_M + A_worker() * REPEAT_M + i;
        if (j / DRAIN_UNITS == round) gathered[worker_k() * GATHER_PITCH + place] = sums[i * REPEAT_N + j];
      }
    barrier();
    [[unroll]] for (uint width = WORKERS_K; width > 1u; width = DIVIDE_UP(width, FAN_IN)) {
      fold(width, DIVIDE_UP(width, FAN_IN));
      barrier();
    }
    for (uint index = THREAD; index < ROUND_SUMS; index += THREADS) {
      uvec2 place = uvec2(index % TILE_M, round * DRAIN_UNITS + index / TILE_M);
      emit_one(to, D_M_MAJOR ? place.y : place.x, D_M_MAJOR ? place.x : place.y, gathered[index]);
    }
    barrier();
  }
}
