#version 460
// Adds the parts of a split product in their order, and runs the epilogue. With no parts it is the
// whole of a product whose k or alpha is zero.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/store/epilogue.glsl"

// The kernel is bound by latency, so this many loads are started before the first is waited for.
const uint PARTS_IN_FLIGHT = 8u;

Sum4 add_parts(Address first) {
  precise Sum4 total = Sum4(0);
  for (uint part = 0u; part < args.parts; part += PARTS_IN_FLIGHT) {
    Sums4 partials = Sums4(advance(first, part, TILE_QUADS * 4u * SUM_BYTES));
    Sum4 parts[PARTS_IN_FLIGHT];
    UNROLLED(i, PARTS_IN_FLIGHT) parts[i] = part + i < args.parts ? partials.at[i * TILE_QUADS] : Sum4(0);
#if defined(PORTABLE) && !defined(SUM_I32)
    UNROLLED(i, PARTS_IN_FLIGHT) total = pinned_sum(total, parts[i]);
#else
    UNROLLED(i, PARTS_IN_FLIGHT) total += parts[i];
#endif
  }
  return total;
}

uint pass_items() { return DIVIDE_UP(args.tile_count * TILE_QUADS, THREADS); }

void take_item(uint item) {
  uint index = item * THREADS + THREAD, tile = index / TILE_QUADS, quad = index % TILE_QUADS;
  if (tile >= args.tile_count) return;
  Destination to = locate_destination(locate_tile(tile), tile * args.parts);
  uint line = quad / LINE_QUADS, position = quad % LINE_QUADS * 4u;
  if (!is_inside(to, line, position)) return;
  store_result(to, line, position, add_parts(advance(to.partials, quad * 4u * SUM_BYTES)), 4u);
}

#include "passes/pass_main.glsl"
