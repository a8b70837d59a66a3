// The constants and arguments of map.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(MapKernel)
#ifdef __cplusplus
// The second name stops the build if a number is used twice.
#define MAP_FUNCTION(number, name, expression) SHARED name = (number), kTaken##number = 1;
#include "map_functions.h"
#endif
  // What is read. A copy takes x from b, and a reshaping copy reads b in its own order. A_TIMES_B multiplies
  // the function of a by b.
  SHARED ONLY_A = 0u, COPY = 1u, RESHAPE = 2u, A_AND_B = 3u, A_TIMES_B = 4u, NO_INPUT = 5u;
  // With a WIDTH of 1, these types are moved as they are.
  SHARED ONE_BYTE = 254u, TWO_BYTES = 255u;
  CONSTANT(1, WIDTH, 1u);
  CONSTANT(2, INPUTS, ONLY_A);
  CONSTANT(3, FUNCTION, 0u);
  CONSTANT(4, A_TYPE, TYPE_F32);
  CONSTANT(5, B_TYPE, TYPE_F32);
  CONSTANT(6, D_TYPE, TYPE_F32);
  // The bits of two more parameters, for which the arguments have no room.
  CONSTANT(7, THIRD_PARAMETER, 0u);
  CONSTANT(8, FOURTH_PARAMETER, 0u);

  BEGIN_ARGUMENTS
    // Along the first axis, extents and strides count runs.
    uvec4 b_extent;
    uvec3 extent;
    uint run_count;
    Rows a, b, d;
    uint a_stride, b_stride, d_stride;
    int first_integer, second_integer;
  END_ARGUMENTS
END_KERNEL
