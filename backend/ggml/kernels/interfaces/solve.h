// The constants and arguments of solve.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(SolveKernel)
  BEGIN_ARGUMENTS
    Address triangles, sides, target;
    uint order, columns, column_count;
  END_ARGUMENTS
END_KERNEL
