#version 460
// Orders the columns of each row by counting those that come before each; ties keep their order. As a router,
// it also gives the softmax of the first few, as the weights of the chosen experts. An item is a block of
// MOST_COLUMNS, which is read whole before any of its results is written. merge.comp joins a row's blocks.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/sort.h"
#include "parts/sort_keys.glsl"
#include "parts/team.glsl"

shared uvec4 keys[MOST_COLUMNS / 4u];
shared float chosen_weights[MOST_COLUMNS];

uint columns;  // Of this item.

float value_of(uint column) {
  uint key = keys[column / 4u][column % 4u] ^ (is_descending != 0u ? ~0u : 0u);
  return uintBitsToFloat((key >> 31) != 0u ? key & 0x7fffffffu : ~key);
}

uint rank_of(uint column) {
  uvec4 key = uvec4(keys[column / 4u][column % 4u]), before = uvec4(0u);
  for (uint quad = 0u; quad < DIVIDE_UP(columns, 4u); ++quad) {
    uvec4 is_earlier = uvec4(lessThan(4u * quad + uvec4(0u, 1u, 2u, 3u), uvec4(column)));
    before += uvec4(lessThan(keys[quad], key)) + uvec4(equal(keys[quad], key)) * is_earlier;
  }
  return before.x + before.y + before.z + before.w;
}

void main() {
  FOR_EACH_ITEM(item) {
    uint row = item, first = take(row, DIVIDE_UP(extent.x, MOST_COLUMNS)) * MOST_COLUMNS;
    columns = min(extent.x - first, MOST_COLUMNS);
    Address values = advance(row_address(source, row_coordinates(row, extent.y, extent.z)), 4u * first);
    float peak = LOWEST;
    for (uint quad = THREAD; quad < DIVIDE_UP(columns, 4u); quad += THREADS) {
      uvec4 four;
      UNROLLED(i, 4u) {
        float x = load_float(values, min(4u * quad + i, columns - 1u));
        four[i] = 4u * quad + i < columns ? sort_key(x, is_descending != 0u) : ~0u;
        peak = max(peak, x);
      }
      keys[quad] = four;
    }
    peak = team_maximum(peak);

    float sum = 0.0, chosen_sum = 0.0;
    for (uint column = THREAD; column < columns; column += THREADS) {
      uint rank = rank_of(column);
      Words(advance(order, row, 4u * extent.x)).at[first + rank] = first + column;
      if (IS_ROUTER != 0u) {
        float weight = exp(max(value_of(column) - peak, -104.0));
        sum += weight;
        chosen_sum += rank < chosen ? weight : 0.0;
        chosen_weights[rank] = weight;
      }
    }
    if (IS_ROUTER != 0u) {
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
