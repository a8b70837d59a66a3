// The constants and arguments of unfold.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(UnfoldKernel)
  CONSTANT(1, TYPE, TYPE_F16);

  BEGIN_ARGUMENTS
    uvec3 window;
    uint channels;
    uvec3 source_extent;
    uint count;
    uvec3 places;  // Of the window.
    uint first_place;
    uvec3 steps;  // The stride and the dilation.
    uint batch_stride;
    uvec3 padding;
    uint channel_stride;
    Address source, target;
    uint y_stride, z_stride;
  END_ARGUMENTS
END_KERNEL
