#version 460
// Sorts routed batches by expert, and cuts each expert's share into tiles of TILE_N columns.
// One workgroup takes THREADS experts a round, so there may be any number. Ids out of range count as one more
// expert. The order within an expert varies from run to run, but a column's result does not depend on its
// place.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

// Laid out as RouteWord in host/ops/gemm/shader_interface.h. gemm/argument_table.glsl reads the results.
layout(push_constant) uniform Arguments {
  Address ids, routes, columns, marks;
  uvec2 inner_stride, outer_stride;
  uint inner_count, batch_count, expert_count, route_count;
}
args;

shared uint counts[THREADS];
shared uvec2 running[THREADS];

// Relative to the round's first expert; at least THREADS if it belongs to another round.
uint expert_in_round(uint batch, uint first_expert) {
  Address id = advance(advance(args.ids, batch % args.inner_count, args.inner_stride),
                       batch / args.inner_count, args.outer_stride);
  return min(Words(id).at[0], args.expert_count) - first_expert;
}

// An inclusive prefix sum over the workgroup. The last entry of `running` is then the total.
uvec2 prefix_sum(uvec2 own) {
  running[THREAD] = own;
  barrier();
  for (uint distance = 1u; distance < THREADS; distance *= 2u) {
    if (THREAD >= distance) own += running[THREAD - distance];
    barrier();
    running[THREAD] = own;
    barrier();
  }
  return own;
}

void main() {
  uvec2 placed = uvec2(0u);  // Columns and tiles.
  for (uint first = 0u; first <= args.expert_count; first += THREADS) {
    counts[THREAD] = 0u;
    barrier();
    for (uint batch = THREAD; batch < args.batch_count; batch += THREADS) {
      uint expert = expert_in_round(batch, first);
      if (expert < THREADS) atomicAdd(counts[expert], 1u);
    }
    barrier();
    uvec2 own = uvec2(counts[THREAD], DIVIDE_UP(counts[THREAD], TILE_N));
    uvec2 start = placed + prefix_sum(own) - own;
    placed += running[THREADS - 1u];
    for (uint tile = 0u; tile < own.y; ++tile) {
      Words4(args.routes).at[start.y + tile] =
          uvec4(first + THREAD, start.x + tile * TILE_N, start.x + own.x, 0u);
    }
    counts[THREAD] = start.x;
    barrier();
    for (uint batch = THREAD; batch < args.batch_count; batch += THREADS) {
      uint expert = expert_in_round(batch, first);
      if (expert < THREADS) Words(args.columns).at[atomicAdd(counts[expert], 1u)] = batch;
    }
    barrier();
  }
  for (uint tile = placed.y + THREAD; tile < args.route_count; tile += THREADS)
    Words4(args.routes).at[tile] = uvec4(0u);
  leave_mark(args.marks);
}
