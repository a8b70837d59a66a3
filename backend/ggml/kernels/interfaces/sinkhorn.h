// The constants and arguments of sinkhorn.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(SinkhornKernel)
  BEGIN_ARGUMENTS
    Address logits, biases, scale, target;
    uint token_stride, tokens, iterations;
    float epsilon;
  END_ARGUMENTS
END_KERNEL
