// The constants and arguments of resample.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(ResampleKernel)
  SHARED NEAREST = 0u, BILINEAR = 1u, BICUBIC = 2u, ANTIALIASED = 3u;
  CONSTANT(1, FILTER, NEAREST);

  BEGIN_ARGUMENTS
    uvec4 source_extent;
    uvec4 scales;  // The bits of the target's size over the source's.
    uvec3 extent;
    uint count;
    Address target;
    Rows source;
    uint source_stride;
    float centre;  // Of a pixel.
  END_ARGUMENTS
END_KERNEL
