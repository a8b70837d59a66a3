#version 460
// Orders the columns of each row. As a router,
// it also gives the softmax of the first few, as the weights of the chosen experts. An item is a block of
// MOST_COLUMNS, which is read whole before any of its results is written. merge.comp joins a row's blocks.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/sort.h"
#include "parts/ranks.glsl"
#include "parts/team.glsl"

shared float chosen_weights[MOST_COLUMNS];

void main() {
  FOR_EACH_ITEM(item) {
    uint row = item, first = take(row, DIVIDE_UP(extent.x, MOST_COLUMNS)) * MOST_COLUMNS;
    columns = min(extent.x - first, MOST_COLUMNS);
    Address values = advance(row_address(source, row_coordinates(row, extent.y, extent.z)), 4u * first);
    float peak = LOWEST;
    for (uint quad = THREAD; quad < DIVIDE_UP(columns, 4u); quad += THREADS) {
      vec4 four;
      UNROLLED(i, 4u) {
        four[i] = load_float(values, min(4u * quad + i, columns - 1u));
        peak = max(peak, four[i]);
      }
      set_keys(quad, four);
    }
    peak = team_maximum(peak);

    float sum = 0.0, chosen_sum = 0.0;
    for (uint column = THREAD; column < columns; column += THREADS) {
      uint rank = rank_of(column);
      Words(advance(order, row, 4u * extent.x)).at[first + rank] = first + column;
      if (ROUTER != NO_ROUTER) {
        float weight = exp(max(value_of(column) - peak, -104.0));
        sum += weight;
        chosen_sum += rank < chosen ? weight : 0.0;
        chosen_weights[rank] = weight;
      }
    }
    if (ROUTER != NO_ROUTER) {
      sum = team_sum(sum);
      chosen_sum = team_sum(chosen_sum);
      float divisor = least_sum < 0.0 ? sum : max(chosen_sum, least_sum * sum);
      for (uint rank = THREAD; rank < chosen; rank += THREADS)
        Words(advance(weights, row, 4u * chosen)).at[rank] =
            floatBitsToUint(chosen_weights[rank] / divisor * scale);
    }
    barrier();
  }
  leave_mark(work.marks);
}
