#version 460
// The reduction of a split-K GEMM: adds the splits' partial sums in their order, and runs the epilogue. With
// no splits, it is the whole of a GEMM whose k or alpha is zero.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/epilogue/epilogue.glsl"

// The kernel is bound by latency, so this many loads are started before the first is waited for.
const uint LOADS_IN_FLIGHT = 8u;

Accum4 add_splits(Address first) {
  precise Accum4 total = Accum4(0);
  for (uint split = 0u; split < args.splits; split += LOADS_IN_FLIGHT) {
    Accums4 partial_sums = Accums4(advance(first, split, TILE_QUADS * 4u * ACCUM_BYTES));
    Accum4 loaded[LOADS_IN_FLIGHT];
    UNROLLED(i, LOADS_IN_FLIGHT)
      loaded[i] = split + i < args.splits ? partial_sums.at[i * TILE_QUADS] : Accum4(0);
#if defined(PORTABLE) && !defined(ACCUMULATE_I32)
    UNROLLED(i, LOADS_IN_FLIGHT) total = pinned_sum(total, loaded[i]);
#else
    UNROLLED(i, LOADS_IN_FLIGHT) total += loaded[i];
#endif
  }
  return total;
}

uint pass_items() { return DIVIDE_UP(args.tile_count * TILE_QUADS, THREADS); }

void process_item(uint item) {
  uint index = item * THREADS + THREAD, tile = index / TILE_QUADS, quad = index % TILE_QUADS;
  if (tile >= args.tile_count) return;
  Destination to = locate_destination(locate_tile(tile), tile * args.splits);
  uint line = quad / LINE_QUADS, position = quad % LINE_QUADS * 4u;
  if (!is_inside(to, line, position)) return;
  store_result(to, line, position, add_splits(advance(to.partial_sums, quad * 4u * ACCUM_BYTES)), 4u);
}

#include "common/pass_main.glsl"
