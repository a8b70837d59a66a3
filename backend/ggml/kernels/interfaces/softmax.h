// The constants and arguments of softmax.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(SoftmaxKernel)
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, HAS_MASK, 0u);
  CONSTANT(3, MASK_TYPE, TYPE_F32);
  // A row becomes NaN if its mask shows a column that finite_values.comp has flagged.
  CONSTANT(4, HAS_FLAGS, 0u);

  BEGIN_ARGUMENTS
    uvec3 extent;
    uint row_count;
    Address sinks, flags;
    Rows source, target, mask;
    uint mask_extent2, mask_extent3;
    float scale, max_bias;
    uint flag_sharers;  // The heads, and the batches, that have one row of flags.
  END_ARGUMENTS
END_KERNEL
