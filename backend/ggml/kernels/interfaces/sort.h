// The constants and arguments of sort.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(SortKernel)
  SHARED MOST_COLUMNS = 1024u;
  CONSTANT(1, TEAM, 32u);  // One team takes the whole workgroup.
  CONSTANT(2, IS_ROUTER, 0u);

  BEGIN_ARGUMENTS
    uvec3 extent;
    uint is_descending;
    Address order, weights;
    Rows source;
    uint chosen;
    float least_sum;  // Negative if the weights are not divided by their sum.
    float scale;
  END_ARGUMENTS
END_KERNEL
