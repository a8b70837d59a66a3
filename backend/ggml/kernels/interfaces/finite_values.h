// The constants and arguments of finite_values.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(FiniteValuesKernel)
  SHARED ITEM_RUNS = 8u;
  CONSTANT(1, WIDTH, 1u);
  CONSTANT(2, TYPE, TYPE_F16);

  BEGIN_ARGUMENTS
    uvec3 extent;  // The first counts runs.
    uint run_stride;
    Address flags;  // A word for each cell of each head.
    Rows source, target;
  END_ARGUMENTS
END_KERNEL
