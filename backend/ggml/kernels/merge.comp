#version 460
// Merges pairs of sorted runs of column numbers. Each column finds its place by a binary search of the other
// run, and ties keep their order.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/merge.h"
#include "parts/sort_keys.glsl"

void place_column(uint index) {
  uvec4 at = coordinates(index, extent);
  Address values = row_address(source, at.yzw);
  Words runs = Words(advance(order, 4u * (index - at.x)));
  uint column = runs.at[at.x], key = sort_key(load_float(values, column), is_descending != 0u);
  uint own = at.x - at.x % run_length, other = own ^ run_length;
  uint low = other, high = clamp(extent.x, other, other + run_length);
  while (low < high) {
    uint middle = (low + high) / 2u;
    uint other_key = sort_key(load_float(values, runs.at[middle]), is_descending != 0u);
    if (other_key < key || (other_key == key && other < own)) {
      low = middle + 1u;
    } else {
      high = middle;
    }
  }
  Words(advance(merged, 4u * (index - at.x))).at[min(own, other) + (at.x - own) + (low - other)] = column;
}

MAIN_OVER_ELEMENTS(count, place_column)
