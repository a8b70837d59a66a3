// The constants and arguments of mix_experts.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(MixExpertsKernel)
  CONSTANT(1, EXPERTS, 2u);
  CONSTANT(2, HAS_RESIDUAL, 0u);

  BEGIN_ARGUMENTS
    Address results, weights, residual, target;
    uint row_quads, quad_count;
  END_ARGUMENTS
END_KERNEL
