#version 460
// The router of sort.comp, with the bits that its nodes would give one by one. A row is at most one block.
#extension GL_GOOGLE_include_directive : require
#include "../parts/prelude.glsl"

#include "../interfaces/sort.h"
#include "../parts/ranks.glsl"
#include "../parts/team_rows.glsl"

// The logits, and later the chosen values in their order.
shared float values[MOST_COLUMNS];

float score_at(uint column) { return values[column]; }

#include "../parts/portable_softmax.glsl"

void take_softmax(uint count) {
  Softmax softmax = softmax_of_row(count, uintBitsToFloat(HIDDEN_BITS));
  for (uint column = THREAD; column < count; column += THREADS)
    values[column] = probability_of(softmax, values[column]);
  barrier();
}

float total_of_chosen() {
  uint amax = 0u;
  for (uint rank = THREAD; rank < chosen; rank += THREADS) amax = largest_of(amax, vec4(values[rank]));
  amax = team_largest(amax);
  uvec2 sum = uvec2(0u);
  for (uint rank = THREAD; rank < chosen; rank += THREADS)
    sum = add_terms(sum, vec4(values[rank], vec3(0.0)), amax);
  return total_of(team_total(sum), amax);
}

void main() {
  FOR_EACH_ITEM(row) {
    columns = extent.x;
    Address logits = row_address(source, row_coordinates(row, extent.y, extent.z));
    for (uint column = THREAD; column < columns; column += THREADS)
      values[column] = load_float(logits, column);
    barrier();
    if (ROUTER == SOFTMAX_FIRST) take_softmax(columns);
    for (uint quad = THREAD; quad < DIVIDE_UP(columns, 4u); quad += THREADS)
      set_keys(quad, vec4(values[4u * quad], values[4u * quad + 1u], values[4u * quad + 2u],
                          values[4u * quad + 3u]));
    barrier();
    for (uint column = THREAD; column < columns; column += THREADS) {
      uint rank = rank_of(column);
      Words(advance(order, row, 4u * columns)).at[rank] = column;
      values[rank] = value_of(column);
    }
    barrier();
    if (ROUTER == SOFTMAX_LAST) take_softmax(chosen);
    bool divides = ROUTER == SOFTMAX_FIRST && !are_negative(vec4(least_sum)).x;
    vec4 divisor = at_least(vec4(ROUTER == SOFTMAX_FIRST ? total_of_chosen() : 0.0), least_sum);
    for (uint rank = THREAD; rank < chosen; rank += THREADS) {
      vec4 weight = vec4(values[rank]);
      if (divides) weight = pinned_quotient(weight, divisor);
      store_float(advance(weights, row, 4u * chosen), rank, canonical(pinned_product(weight, vec4(scale)).x));
    }
    barrier();
  }
  leave_mark(work.marks);
}
