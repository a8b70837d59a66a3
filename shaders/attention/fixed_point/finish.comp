#version 460
// The first and the last pass of a round whose rows have totals in the workspace. The first clears those. The
// last adds the sinks, divides, and stores the result. An invocation takes four columns.
#extension GL_GOOGLE_include_directive : require
#include "common/language.glsl"
#include "common/types.glsl"

layout(constant_id = 1) const uint RESULT_TYPE = 0u;
layout(constant_id = 2) const bool ROUNDS_TO_NEAREST = true;
layout(constant_id = 3) const uint VALUE_DIM = 64u;

#include "pinned/arithmetic.glsl"
#include "pinned/conversions.glsl"

#include "attention/fixed_point/definition.glsl"
#include "attention/merge_arguments.glsl"

const uint VALUE_QUADS = DIVIDE_UP(VALUE_DIM, 4u);

void finish(uint round_row, uint quad) {
  Words4 totals = Words4(totals_address(args.partials, round_row));
  if (args.result == uvec2(0u)) {
    if (quad == 0u) totals.at[0] = uvec4(0u);
    totals.at[2u * quad + 1u] = totals.at[2u * quad + 2u] = uvec4(0u);
    return;
  }
  uvec4 summary = totals.at[0], early = totals.at[2u * quad + 1u], late = totals.at[2u * quad + 2u];
  uint heads = args.key_heads * args.group_heads, head = round_row % heads, token = round_row / heads;
  uint sink = args.sinks != uvec2(0u) ? Words(args.sinks).at[head] : 0xff800000u;
  vec4 results = results_of(uvec2[](early.xy, early.zw, late.xy, late.zw),
                            divisor_of(Maxima(summary.xy), summary.zw, uintBitsToFloat(sink)));
  Address row = advance(advance(args.result, token / args.queries, args.batch_stride), token % args.queries,
                        args.query_stride);
  store_columns(advance(row, head, args.head_stride), 4u * quad, results, 4u);
}

void main() {
  for (uint item = args.first_item + gl_WorkGroupID.x; item < args.end_item; item += gl_NumWorkGroups.x) {
    uint index = item * THREADS + THREAD;
    if (index / VALUE_QUADS < args.row_count) finish(index / VALUE_QUADS, index % VALUE_QUADS);
  }
  leave_mark(args.marks);
}
