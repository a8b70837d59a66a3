// The constants and arguments of cumulative_sum.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(CumulativeSumKernel)
  BEGIN_ARGUMENTS
    uvec3 extent;
    uint share;  // The columns of one invocation.
    Rows source, target;
  END_ARGUMENTS
END_KERNEL
