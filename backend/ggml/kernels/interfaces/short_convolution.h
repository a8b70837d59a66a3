// The constants and arguments of short_convolution.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(ShortConvolutionKernel)
  SHARED RUN = 8u;  // The tokens of one invocation.
  CONSTANT(1, TAPS, 4u);
  CONSTANT(2, HAS_BIAS, 0u);
  CONSTANT(3, HAS_SILU, 0u);

  BEGIN_ARGUMENTS
    Address weights, biases, target;
    Rows history, recent;  // By time, channel and sequence. The input is the one followed by the other.
    uint history_length, channels, tokens, run_count;
  END_ARGUMENTS
END_KERNEL
