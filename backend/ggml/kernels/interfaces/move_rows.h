// The constants and arguments of move_rows.comp and gather_weights.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(MoveRowsKernel)
  SHARED IN_ORDER = 0u, GATHER = 1u, SCATTER = 2u;
  CONSTANT(1, WIDTH, 1u);  // A block, if the target is quantized.
  CONSTANT(2, ORDER, IN_ORDER);
  CONSTANT(3, SOURCE_TYPE, TYPE_F32);
  CONSTANT(4, TARGET_TYPE, TYPE_F32);
  CONSTANT(5, INDEX_WORDS, 1u);

  BEGIN_ARGUMENTS
    uvec3 extent;  // Of the side that is not indexed; the first counts runs.
    uint run_count;
    Rows source, target;
    Rows indices;  // With one element a row.
    uint index_extent2, index_extent3, indexed_rows;
  END_ARGUMENTS
END_KERNEL
