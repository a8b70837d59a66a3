// The constants and arguments of weighted_values.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(WeightedValuesKernel)
  SHARED SIDE = 4u;  // Of the square that an item computes.
  CONSTANT(1, TYPE, TYPE_F16);

  BEGIN_ARGUMENTS
    Rows values, probabilities, target;
    uint cell_quads, dim, tokens, key_heads, gqa_ratio;
  END_ARGUMENTS
END_KERNEL
