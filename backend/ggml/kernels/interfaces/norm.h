// The constants and arguments of norm.comp.
#include "common.h"

BEGIN_KERNEL(NormKernel)
  SHARED ROOT_MEAN_SQUARE = 0u, STANDARDISE = 1u, SUM = 2u;
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, WIDTH, 1u);
  CONSTANT(3, KIND, ROOT_MEAN_SQUARE);
  CONSTANT(4, IS_WEIGHTED, 0u);

  BEGIN_ARGUMENTS
    uvec3 extent;  // The first counts runs.
    uint row_count;
    Address weights;
    Rows source, target;
    float epsilon;
  END_ARGUMENTS
END_KERNEL
