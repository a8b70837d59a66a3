// The epilogue store of the `vector` family. It reduces the accumulators over the invocations along K in a
// fixed tree, EPILOGUE_FRAGMENTS columns a round. It uses shared memory, because subgroup arithmetic is
// optional, and wrong on some drivers.

const uint ROUND_SUMS = TILE_M * EPILOGUE_FRAGMENTS;
const uint FAN_IN = 12u;
// An odd stride puts the invocations along K in different banks.
const uint GATHER_STRIDE = ROUND_SUMS | 1u;
shared Accum gathered[GRID_K * GATHER_STRIDE];

// Folds `width` sets of sums into the first `folded`.
void fold(uint width, uint folded) {
  for (uint index = THREAD; index < folded * ROUND_SUMS; index += THREADS) {
    uint set = index / ROUND_SUMS, first = set * GATHER_STRIDE + index % ROUND_SUMS;
    precise Accum total = gathered[first];
    UNROLLED(i, FAN_IN - 1u) {
      if (set + (i + 1u) * folded < width) total += gathered[first + (i + 1u) * folded * GATHER_STRIDE];
    }
    gathered[first] = total;
  }
}

void epilogue_store(Destination to) {
  [[dont_unroll]] for (uint round = 0u; round < FRAGMENTS_N / EPILOGUE_FRAGMENTS; ++round) {
    // Registers cannot be indexed at run time, so every round tests for its own columns.
    UNROLLED(j, FRAGMENTS_N)
      UNROLLED(i, FRAGMENTS_M) {
        uint place = j % EPILOGUE_FRAGMENTS * TILE_M + A_grid_index() * FRAGMENTS_M + i;
        if (j / EPILOGUE_FRAGMENTS == round)
          gathered[grid_k() * GATHER_STRIDE + place] = accumulators[i * FRAGMENTS_N + j];
      }
    barrier();
    [[unroll]] for (uint width = GRID_K; width > 1u; width = DIVIDE_UP(width, FAN_IN)) {
      fold(width, DIVIDE_UP(width, FAN_IN));
      barrier();
    }
    for (uint index = THREAD; index < ROUND_SUMS; index += THREADS) {
      uvec2 place = uvec2(index % TILE_M, round * EPILOGUE_FRAGMENTS + index / TILE_M);
      emit_one(to, D_M_MAJOR ? place.y : place.x, D_M_MAJOR ? place.x : place.y, gathered[index]);
    }
    barrier();
  }
}
