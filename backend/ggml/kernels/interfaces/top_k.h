// The constants and arguments of top_k.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(TopKKernel)
  BEGIN_ARGUMENTS
    uvec3 extent;
    uint chosen;
    Address target;
    Rows source;
  END_ARGUMENTS
END_KERNEL
