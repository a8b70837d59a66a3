// The constants and arguments of map.comp.
#include "common.h"

BEGIN_KERNEL(MapKernel)
#ifdef __cplusplus
// The second name stops the build if a number is used twice.
#define MAP_FUNCTION(number, name, expression) SHARED name = (number), kTaken##number = 1;
#include "map_functions.h"
#endif
  // What is read. A copy reads only b, and a reshaping copy reads b in its own order.
  SHARED ONLY_A = 0u, COPY = 1u, RESHAPE = 2u, A_AND_B = 3u;
  CONSTANT(1, WIDTH, 1u);
  CONSTANT(2, INPUTS, ONLY_A);
  CONSTANT(3, FUNCTION, 0u);
  CONSTANT(4, A_TYPE, TYPE_F32);
  CONSTANT(5, B_TYPE, TYPE_F32);
  CONSTANT(6, D_TYPE, TYPE_F32);

  BEGIN_ARGUMENTS
    // Along the first axis, extents and strides count runs.
    uvec4 b_extent;
    uvec3 extent;
    uint run_count;
    Rows a, b, d;
    uint a_stride, b_stride, d_stride;
    float first_parameter, second_parameter;
  END_ARGUMENTS
END_KERNEL
