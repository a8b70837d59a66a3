#version 460
// Multiplies attention's transposed values by the probabilities of a few queries. A cell whose probability is
// zero adds nothing, whatever its value. An item is a square of the result, in one key head.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "parts/runs.glsl"

const uint SIDE = 4u;  // As in unfused_attention.cpp.
const uint RESULTS = SIDE * SIDE, SHARERS = THREADS / RESULTS;
const uint PITCH = THREADS + SHARERS;  // Puts the results in different banks.

layout(constant_id = 1) const uint TYPE = TYPE_F16;

layout(push_constant) uniform Arguments {
  Work work;
  Rows values, probabilities, target;
  uint cell_quads, depth, tokens, key_heads, group;
};

shared float partial_sums[RESULTS * PITCH], sharers_sums[THREADS];

// The token and the head of one of a key head's queries. One past the last repeats that one.
uvec3 query_at(uint query, uint key_head, uint batch) {
  uint index = min(query, tokens * group - 1u);
  return uvec3(index / group, key_head * group + index % group, batch);
}

void multiply(uint first_row, uint first_query, uint key_head, uint batch) {
  Address value_rows[SIDE], probability_rows[SIDE];
  UNROLLED(i, SIDE) {
    value_rows[i] = row_address(values, uvec3(min(first_row + i, depth - 1u), key_head, batch));
    probability_rows[i] = row_address(probabilities, query_at(first_query + i, key_head, batch));
  }
  float sums[RESULTS];
  UNROLLED(i, RESULTS) sums[i] = 0.0;
  for (uint quad = THREAD; quad < cell_quads; quad += THREADS) {
    vec4 cells[SIDE], weights[SIDE];
    UNROLLED(i, SIDE) {
      cells[i] = load_run(run_address(value_rows[i], quad, TYPE, 4u), TYPE, 4u);
      weights[i] = load_run(run_address(probability_rows[i], quad, TYPE_F32, 4u), TYPE_F32, 4u);
    }
    UNROLLED(i, RESULTS) {
      vec4 weight = weights[i / SIDE];
      sums[i] += dot(weight, mix(cells[i % SIDE], vec4(0.0), equal(weight, vec4(0.0))));
    }
  }
  UNROLLED(i, RESULTS) partial_sums[i * PITCH + THREAD] = sums[i];
}

void main() {
  FOR_EACH_ITEM(item) {
    uint rest = item;
    uint first_row = take(rest, DIVIDE_UP(depth, SIDE)) * SIDE;
    uint first_query = take(rest, DIVIDE_UP(tokens * group, SIDE)) * SIDE;
    uint key_head = take(rest, key_heads), batch = rest;
    multiply(first_row, first_query, key_head, batch);
    barrier();

    float sum = 0.0;
    UNROLLED(i, RESULTS) sum += partial_sums[THREAD / SHARERS * PITCH + i * SHARERS + THREAD % SHARERS];
    sharers_sums[THREAD] = sum;
    barrier();

    uint row = first_row + THREAD % SIDE, query = first_query + THREAD / SIDE;
    if (THREAD < RESULTS && row < depth && query < tokens * group) {
      sum = 0.0;
      UNROLLED(i, SHARERS) sum += sharers_sums[THREAD * SHARERS + i];
      Words(row_address(target, query_at(query, key_head, batch))).at[row] = floatBitsToUint(sum);
    }
  }
  leave_mark(work.marks);
}
