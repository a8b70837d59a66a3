#version 460
// Solves lower triangular systems by forward substitution. An invocation takes a column. All is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/solve.h"

void solve_column(uint index) {
  uint column = take(index, columns);
  Address triangle = advance(triangles, 4u * index * order * order);
  uint start = 4u * (index * order * columns + column);
  Address side = advance(sides, start), solution = advance(target, start);
  for (uint row = 0u; row < order; ++row) {
    float rest = load_float(side, row * columns);
    for (uint known = 0u; known < row; ++known)
      rest -= load_float(triangle, row * order + known) * load_float(solution, known * columns);
    store_float(solution, row * columns, rest / load_float(triangle, row * order + row));
  }
}

MAIN_OVER_ELEMENTS(column_count, solve_column)
