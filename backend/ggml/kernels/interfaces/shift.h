// The constants and arguments of shift.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(ShiftKernel)
  SHARED ZEROS = 0u, WRAP = 1u, REFLECT = 2u;
  CONSTANT(1, EDGE, ZEROS);

  BEGIN_ARGUMENTS
    uvec4 source_extent;
    uvec4 before;  // Where the source starts in the target. It may be negative, unless the edge wraps.
    uvec3 extent;
    uint count;
    Address target;
    Rows source;
    uint source_stride;
  END_ARGUMENTS
END_KERNEL
