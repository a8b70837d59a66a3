// The constants and arguments of fold.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(FoldKernel)
  CONSTANT(1, TYPE, TYPE_F32);

  BEGIN_ARGUMENTS
    uvec3 extent;
    uint count;
    Address source, target;
    uvec2 places, window;
    uint stride, padding;  // The padding is along x only.
  END_ARGUMENTS
END_KERNEL
