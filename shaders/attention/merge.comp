#version 460
// Adds the partial results of a round's chunks, in their order, to what earlier rounds carried. After the
// last round it adds the sink, divides by the total weight and stores the result. The constants are those of
// host/ops/attention/shader_interface.h.
//
// A prompt has many rows and few chunks, so an invocation takes four columns. Generation has few rows and
// many chunks, and waits for this pass. There a workgroup takes some columns of one row, and loads many
// chunks at once into shared memory. Both add alike.
#extension GL_GOOGLE_include_directive : require
#include "common/language.glsl"
#include "common/types.glsl"

#include "attention/indices.glsl"
#include "attention/softmax.glsl"
#include "common/conversions.glsl"

layout(constant_id = 1) const uint RESULT_TYPE = 0u;
layout(constant_id = 2) const bool BY_ROWS = false;
layout(constant_id = 3) const uint VALUE_DIM = 64u;
layout(constant_id = 4) const uint TILE_ROWS = 16u;

const uint VALUE_QUADS = DIVIDE_UP(VALUE_DIM, 4u);
// The chunks that are loaded before any is waited for, and the quads of a workgroup that takes one row.
const uint IN_FLIGHT = BY_ROWS ? 64u : 2u, ITEM_QUADS = 8u;
// The columns of an invocation.
const uint WIDTH = BY_ROWS ? 1u : 4u;

#include "attention/merge_arguments.glsl"

// The references follow as many of no chunk, so that every chunk can look equally far back.
shared float partial_references[2u * IN_FLIGHT], partial_columns[IN_FLIGHT * ITEM_QUADS * 4u];
shared vec4 factors[IN_FLIGHT];

vec4 sums;  // The first WIDTH.
float reference, total;

// What a partial result does to those before it: their decay, its weight, its total weight and the new
// reference.
vec4 factors_of(float reference_before, vec2 summary) {
  float moved = max(reference_before, summary.x);
  return vec4(decay_of(reference_before - moved), decay_of(summary.x - moved), summary.y, moved);
}

// The products are exact. A partial result that saw no key changes nothing.
float merged(float sum, float partial, vec4 factor) {
  precise float result = fma(sum, factor.x, partial * factor.y);
  return result;
}

void add_partial(vec4 partial_sums, vec4 factor) {
  UNROLLED(i, WIDTH) sums[i] = merged(sums[i], partial_sums[i], factor);
  total = merged(total, factor.z, factor);
  reference = factor.w;
}

// In quads. A chunk past the last repeats that one.
#define PARTIAL(i) (first + min(start + (i), args.chunks - 1u) * stride)
#define SUMS(i, quad) uintBitsToFloat(Words4(args.partials).at[PARTIAL(i) + (quad)])
#define SUMMARY(i) uintBitsToFloat(Words2(args.partials).at[2u * (PARTIAL(i) + VALUE_QUADS)])

void add_own_chunks(uint start, uint first, uint stride, uint quad) {
  vec4 partial_sums[IN_FLIGHT];
  vec2 summaries[IN_FLIGHT];
  UNROLLED(i, IN_FLIGHT) {
    partial_sums[i] = SUMS(i, quad);
    summaries[i] = SUMMARY(i);
  }
  UNROLLED(i, IN_FLIGHT)
    if (start + i < args.chunks) add_partial(partial_sums[i], factors_of(reference, summaries[i]));
}

// There are twice as many invocations as chunks in flight. Every one adds a column, so that all know the
// reference, but those of the first 32 are stored.
void add_shared_chunks(uint start, uint first, uint stride, uint first_quad) {
  const uint LOADS = DIVIDE_UP(IN_FLIGHT * ITEM_QUADS, THREADS), RUN = 16u;
  uint count = min(args.chunks - start, IN_FLIGHT);
  vec2 summary = SUMMARY(THREAD);
  vec4 loaded[LOADS];
  UNROLLED(i, LOADS)
    loaded[i] =
        SUMS((i * THREADS + THREAD) / ITEM_QUADS, min(first_quad + THREAD % ITEM_QUADS, VALUE_QUADS - 1u));
  barrier();
  if (THREAD >= count) summary = vec2(NO_REFERENCE, 0.0);
  partial_references[(THREAD + IN_FLIGHT) % (2u * IN_FLIGHT)] = summary.x;
  UNROLLED(i, LOADS)
    UNROLLED(e, 4u) {
      uint place = i * THREADS + THREAD;
      partial_columns[4u * place + e] = place / ITEM_QUADS < count ? loaded[i][e] : 0.0;
    }
  barrier();
  if (THREAD < IN_FLIGHT) {
    float before = reference;
    [[dont_unroll]] for (uint i = 0u; i < count; i += RUN) {
      UNROLLED(j, RUN) before = max(before, partial_references[THREAD + IN_FLIGHT - 1u - i - j]);
    }
    factors[THREAD] = factors_of(before, summary);
  }
  barrier();
  [[dont_unroll]] for (uint i = 0u; i < count; i += RUN) {
    UNROLLED(j, RUN)
      add_partial(vec4(partial_columns[(i + j) * ITEM_QUADS * 4u + THREAD % (ITEM_QUADS * 4u)]),
                  factors[i + j]);
  }
}

// A column past the last repeats that one, and is not stored.
void merge(uint round_row, uint column, bool is_real) {
  uint batch = round_row;
  uint member = take_digit(batch, args.group_heads), key_head = take_digit(batch, args.key_heads);
  uint query = take_digit(batch, args.queries), head = key_head * args.group_heads + member;
  // The inverse of locate_tile().
  uint row = query * args.group_heads + member;
  uint tiles = DIVIDE_UP(args.queries * args.group_heads, TILE_ROWS), chunk_items = tiles * args.key_heads;
  uint item = batch * args.chunks * chunk_items + (tiles - 1u - row / TILE_ROWS) * args.key_heads + key_head;
  uint first = item * (args.slot_bytes / 16u) + row % TILE_ROWS * (VALUE_QUADS + 1u);

  Words4 carried = Words4(
      advance(args.carried,
              BY_ROWS ? round_row * VALUE_DIM + column : 2u * (round_row * VALUE_QUADS + column / 4u), 16u));
  sums = vec4(0.0);
  reference = NO_REFERENCE;
  total = 0.0;
  if (args.continues != 0u) {
    vec4 summary = uintBitsToFloat(carried.at[0]);
    sums = BY_ROWS ? summary.zzzz : uintBitsToFloat(carried.at[1]);
    reference = summary.x;
    total = summary.y;
  }
  [[dont_unroll]] for (uint start = 0u; start < args.chunks; start += IN_FLIGHT) {
    uint stride = chunk_items * (args.slot_bytes / 16u);
    if (BY_ROWS) add_shared_chunks(start, first, stride, column / (4u * ITEM_QUADS) * ITEM_QUADS);
    if (!BY_ROWS) add_own_chunks(start, first, stride, column / 4u);
  }
  if (!is_real) return;
  if (args.result == uvec2(0u)) {
    carried.at[0] = floatBitsToUint(vec4(reference, total, sums.x, 0.0));
    if (!BY_ROWS) carried.at[1] = floatBitsToUint(sums);
    return;
  }
  if (args.sinks != uvec2(0u)) {
    precise float score = LOG2_E * uintBitsToFloat(Words(args.sinks).at[head]);
    vec2 summary = vec2(ceil(score), exp2(score - ceil(score)));
    if (!(score <= NO_REFERENCE)) add_partial(vec4(0.0), factors_of(reference, summary));
  }
  Address rows = advance(advance(args.result, batch, args.batch_stride), query, args.query_stride);
  store_columns(advance(rows, head, args.head_stride), column, normalized(sums, total), WIDTH);
}

void main() {
  for (uint item = args.first_item + gl_WorkGroupID.x; item < args.end_item; item += gl_NumWorkGroups.x) {
    if (BY_ROWS) {
      const uint ROW_ITEMS = DIVIDE_UP(VALUE_QUADS, ITEM_QUADS);
      uint column = item % ROW_ITEMS * 4u * ITEM_QUADS + THREAD % (4u * ITEM_QUADS);
      merge(item / ROW_ITEMS, min(column, VALUE_DIM - 1u), THREAD < 4u * ITEM_QUADS && column < VALUE_DIM);
    } else {
      uint index = item * THREADS + THREAD;
      if (index / VALUE_QUADS < args.row_count) merge(index / VALUE_QUADS, index % VALUE_QUADS * 4u, true);
    }
  }
  leave_mark(args.marks);
}
