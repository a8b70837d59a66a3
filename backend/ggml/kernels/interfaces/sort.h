// The constants and arguments of sort.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(SortKernel)
  SHARED MOST_COLUMNS = 1024u;
  // Whether a router takes the softmax of all the logits, or of the chosen ones.
  SHARED NO_ROUTER = 0u, SOFTMAX_FIRST = 1u, SOFTMAX_LAST = 2u;
  CONSTANT(1, TEAM, 32u);  // One team takes the whole workgroup.
  CONSTANT(2, ROUTER, NO_ROUTER);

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
