// The constants and arguments of unmask.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(UnmaskKernel)
  CONSTANT(1, TYPE, TYPE_F16);

  BEGIN_ARGUMENTS
    uvec3 extent;  // The first counts a row's candidates: the cells of its picks, and then its extra cells.
    uint count;
    uvec3 mask_extent;  // Without its first axis.
    uint cells;
    Address target, picks, scores, blocks, extras;
    Rows mask;
    uint row_picks, block_cells, all_picks;
  END_ARGUMENTS
END_KERNEL
