// The constants and arguments of pool.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(PoolKernel)
  // A mean over the whole window counts the padding as zeros.
  SHARED MAXIMUM = 0u, MEAN_OF_WINDOW = 1u, MEAN_OF_INPUTS = 2u;
  CONSTANT(1, KIND, MAXIMUM);
  CONSTANT(2, TYPE, TYPE_F32);

  BEGIN_ARGUMENTS
    uvec3 extent;
    uint count;
    Address target;
    uvec2 source_extent, window, stride, padding;
    Rows source;
  END_ARGUMENTS
END_KERNEL
