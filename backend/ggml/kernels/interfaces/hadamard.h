// The constants and arguments of hadamard.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(HadamardKernel)
  CONSTANT(1, SOURCE_TYPE, TYPE_F32);

  BEGIN_ARGUMENTS
    Address source, target;
    uint quad_count;
    uint row_quads;  // A power of two, and at most THREADS.
    float scale;
  END_ARGUMENTS
END_KERNEL
