// The constants and arguments of merge.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(MergeKernel)
  BEGIN_ARGUMENTS
    uvec3 extent;
    uint count;
    Address order, merged;
    Rows source;
    uint run_length, is_descending;
  END_ARGUMENTS
END_KERNEL
