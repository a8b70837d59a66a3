// The constants and arguments of portable/token_product.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(TokenProductKernel)
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, A_TYPE, TYPE_F32);
  CONSTANT(3, B_TYPE, TYPE_F32);

  BEGIN_ARGUMENTS
    uvec3 extent;  // Of the result, which is contiguous.
    uint count;
    Address target;
    uvec2 sharers;  // The matrices of b that one of a serves, along each axis.
    Rows a, b;
    uint a_stride, b_stride, k;
  END_ARGUMENTS
END_KERNEL
