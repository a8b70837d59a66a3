// The constants and arguments of index_scores.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(IndexScoresKernel)
  CONSTANT(1, PARTS, 1u);  // The invocations that share the heads of one key.

  BEGIN_ARGUMENTS
    Address products, weights, mask, target;
    uint keys, heads;
    uint weight_stride, mask_stride;  // From token to token.
  END_ARGUMENTS
END_KERNEL
