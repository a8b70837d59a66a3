#version 460
// Multiplies attention's transposed values by the probabilities of a few queries. A cell whose probability is
// zero adds nothing, whatever its value. An item is a square of the result, in one key head.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/weighted_values.h"
#include "parts/runs.glsl"

const uint RESULTS = SIDE * SIDE, SHARERS = THREADS / RESULTS;
const uint STRIDE = THREADS + SHARERS;  // Puts the results in different banks.

shared float partial_sums[RESULTS * STRIDE], sharers_sums[THREADS];

// The token and the head of one of a key head's queries. One past the last repeats that one.
uvec3 query_at(uint query, uint key_head, uint batch) {
  uint index = min(query, tokens * gqa_ratio - 1u);
  return uvec3(index / gqa_ratio, key_head * gqa_ratio + index % gqa_ratio, batch);
}

void multiply(uint first_row, uint first_query, uint key_head, uint batch) {
  Address value_rows[SIDE], probability_rows[SIDE];
  UNROLLED(i, SIDE) {
    value_rows[i] = row_address(values, uvec3(min(first_row + i, dim - 1u), key_head, batch));
    probability_rows[i] = row_address(probabilities, query_at(first_query + i, key_head, batch));
  }
  float accumulators[RESULTS];
  UNROLLED(i, RESULTS) accumulators[i] = 0.0;
  for (uint quad = THREAD; quad < cell_quads; quad += THREADS) {
    vec4 cells[SIDE], weights[SIDE];
    UNROLLED(i, SIDE) {
      cells[i] = load_run(run_address(value_rows[i], quad, TYPE, 4u), TYPE, 4u);
      weights[i] = load_run(run_address(probability_rows[i], quad, TYPE_F32, 4u), TYPE_F32, 4u);
    }
    UNROLLED(i, RESULTS) {
      vec4 weight = weights[i / SIDE];
      accumulators[i] += dot(weight, mix(cells[i % SIDE], vec4(0.0), equal(weight, vec4(0.0))));
    }
  }
  UNROLLED(i, RESULTS) partial_sums[i * STRIDE + THREAD] = accumulators[i];
}

void main() {
  FOR_EACH_ITEM(item) {
    uint rest = item;
    uint first_row = take(rest, DIVIDE_UP(dim, SIDE)) * SIDE;
    uint first_query = take(rest, DIVIDE_UP(tokens * gqa_ratio, SIDE)) * SIDE;
    uint key_head = take(rest, key_heads), batch = rest;
    multiply(first_row, first_query, key_head, batch);
    barrier();

    float sum = 0.0;
    UNROLLED(i, RESULTS) sum += partial_sums[THREAD / SHARERS * STRIDE + i * SHARERS + THREAD % SHARERS];
    sharers_sums[THREAD] = sum;
    barrier();

    uint row = first_row + THREAD % SIDE, query = first_query + THREAD / SIDE;
    if (THREAD < RESULTS && row < dim && query < tokens * gqa_ratio) {
      sum = 0.0;
      UNROLLED(i, SHARERS) sum += sharers_sums[THREAD * SHARERS + i];
      Words(row_address(target, query_at(query, key_head, batch))).at[row] = floatBitsToUint(sum);
    }
  }
  leave_mark(work.marks);
}
