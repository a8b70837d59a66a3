// The constants and arguments of long_rows.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(LongRowsKernel)
  SHARED PIECE = 8192u;
  SHARED MEASURE = 0u, STANDARDISE = 1u, TOTAL = 2u;
  CONSTANT(1, TEAM, 32u);  // One team takes the whole workgroup.
  CONSTANT(2, STAGE, MEASURE);

  BEGIN_ARGUMENTS
    Address source, target;
    Address moments;  // For each piece: its sum, and the squares of its distances from its mean.
    uint batch_length, row_length, batch_rows;  // A batch's last row may be shorter.
    float epsilon;
  END_ARGUMENTS
END_KERNEL
