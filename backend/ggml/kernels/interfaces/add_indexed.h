// The constants and arguments of add_indexed.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(AddIndexedKernel)
  CONSTANT(1, WIDTH, 1u);

  BEGIN_ARGUMENTS
    uvec3 extent;  // The first counts runs.
    uint run_count;
    Rows source, target;
    Rows ids;  // With one element a row.
    Rows table;
    uint table_rows;
  END_ARGUMENTS
END_KERNEL
