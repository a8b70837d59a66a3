// The constants and arguments of attention_merge.comp.
#include "common.h"

BEGIN_KERNEL(AttentionMergeKernel)
  BEGIN_ARGUMENTS
    Address partials, sinks, target;
    uint row_quads, quad_count, heads, splits;
  END_ARGUMENTS
END_KERNEL
