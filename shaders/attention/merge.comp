#version 460
// Adds the partial results of a round's chunks, in their order, to what earlier rounds carried. After the
// last round it adds the sink, divides by the total weight and stores the result. An invocation takes one
// quad of one row. The constants are those of host/ops/attention/shader_interface.h.
#extension GL_GOOGLE_include_directive : require
#include "common/language.glsl"
#include "common/types.glsl"

#include "attention/indices.glsl"
#include "attention/softmax.glsl"
#include "common/bytes.glsl"
#include "common/conversions.glsl"

layout(constant_id = 1) const uint RESULT_TYPE = 0u;
// The chunks that an invocation loads before it waits for any.
layout(constant_id = 2) const uint IN_FLIGHT = 2u;
layout(constant_id = 3) const uint VALUE_DIM = 64u;
layout(constant_id = 4) const uint TILE_ROWS = 16u;
const uint VALUE_QUADS = DIVIDE_UP(VALUE_DIM, 4u);

layout(push_constant) uniform Arguments {
  Address marks;
  Address partials;  // Of the first item.
  Address carried;   // Two quads for each invocation.
  Address sinks;     // Zero if there are none.
  Address result;    // Zero before the last round.
  uvec2 element_stride, query_stride, head_stride, batch_stride;
  uint first_item, end_item, quad_count;
  uint slot_bytes;
  uint queries, key_heads, group_heads, chunks;
  uint continues;  // An earlier round has left sums.
}
args;

vec4 sums;
float reference, total;

// A partial result that saw no key changes nothing.
void add_partial(vec4 partial_sums, float partial_reference, float partial_total) {
  float moved = max(reference, partial_reference);
  float decay = decay_of(reference - moved), weight = decay_of(partial_reference - moved);
  precise vec4 new_sums = sums * decay + partial_sums * weight;
  precise float new_total = total * decay + partial_total * weight;
  sums = new_sums;
  total = new_total;
  reference = moved;
}

void store_result(Address row, uint quad) {
  vec4 result = normalized(sums, total);
  Address first = advance(row, 4u * quad, args.element_stride);
  bool is_whole = args.element_stride == uvec2(TYPE_BYTES(RESULT_TYPE), 0u) &&
                  4u * quad + 4u <= VALUE_DIM && first.x % (4u * TYPE_BYTES(RESULT_TYPE)) == 0u;
  if (is_whole && RESULT_TYPE == TYPE_F32) {
    Words4(first).at[0] = floatBitsToUint(result);
  } else if (is_whole) {
    Words2(first).at[0] = uvec2(narrow_pair(result.xy, RESULT_TYPE), narrow_pair(result.zw, RESULT_TYPE));
  } else {
    for (uint i = 0u; i < min(VALUE_DIM - 4u * quad, 4u); ++i) {
      uint bits = RESULT_TYPE == TYPE_F32 ? floatBitsToUint(result[i]) : narrow_bits(result[i], RESULT_TYPE);
      store_bytes(advance(first, i, args.element_stride), bits, TYPE_BYTES(RESULT_TYPE));
    }
  }
}

// One past the last repeats that one, and stores nothing.
void merge(uint index, bool is_real) {
  uint quad = index % VALUE_QUADS, batch = index / VALUE_QUADS;
  uint member = take_digit(batch, args.group_heads), key_head = take_digit(batch, args.key_heads);
  uint query = take_digit(batch, args.queries), head = key_head * args.group_heads + member;
  // The inverse of locate_tile().
  uint row = query * args.group_heads + member;
  uint tiles = DIVIDE_UP(args.queries * args.group_heads, TILE_ROWS), chunk_items = tiles * args.key_heads;
  uint item = batch * args.chunks * chunk_items + (tiles - 1u - row / TILE_ROWS) * args.key_heads + key_head;
  uint first = item * args.slot_bytes / 16u + row % TILE_ROWS * (VALUE_QUADS + 1u);

  Words4 carried = Words4(advance(args.carried, 32u * index));
  sums = vec4(0.0);
  reference = NO_REFERENCE;
  total = 0.0;
  if (args.continues != 0u) {
    sums = uintBitsToFloat(carried.at[0]);
    reference = uintBitsToFloat(carried.at[1].x);
    total = uintBitsToFloat(carried.at[1].y);
  }
  [[dont_unroll]] for (uint start = 0u; start < args.chunks; start += IN_FLIGHT) {
    uvec4 partial_sums[IN_FLIGHT];
    uvec2 summaries[IN_FLIGHT];
    UNROLLED(i, IN_FLIGHT) {
      uint partial = first + min(start + i, args.chunks - 1u) * (chunk_items * args.slot_bytes / 16u);
      partial_sums[i] = Words4(args.partials).at[partial + quad];
      summaries[i] = Words2(args.partials).at[2u * (partial + VALUE_QUADS)];
    }
    // Keeps the compiler from delaying each load until its use.
    if (IN_FLIGHT > 2u) barrier();
    UNROLLED(i, IN_FLIGHT) {
      bool exists = start + i < args.chunks;
      add_partial(exists ? uintBitsToFloat(partial_sums[i]) : vec4(0.0),
                  exists ? uintBitsToFloat(summaries[i].x) : NO_REFERENCE,
                  exists ? uintBitsToFloat(summaries[i].y) : 0.0);
    }
  }
  if (!is_real) return;
  if (args.result == uvec2(0u)) {
    carried.at[0] = floatBitsToUint(sums);
    carried.at[1] = floatBitsToUint(vec4(reference, total, 0.0, 0.0));
    return;
  }
  if (args.sinks != uvec2(0u)) {
    precise float score = LOG2_E * uintBitsToFloat(Words(args.sinks).at[head]);
    if (!(score <= NO_REFERENCE)) add_partial(vec4(0.0), ceil(score), exp2(score - ceil(score)));
  }
  Address rows = advance(advance(args.result, batch, args.batch_stride), query, args.query_stride);
  store_result(advance(rows, head, args.head_stride), quad);
}

void main() {
  for (uint item = args.first_item + gl_WorkGroupID.x; item < args.end_item; item += gl_NumWorkGroups.x) {
    merge(min(item * THREADS + THREAD, args.quad_count - 1u), item * THREADS + THREAD < args.quad_count);
  }
  leave_mark(args.marks);
}
