// The constants and arguments of mix_streams.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(MixStreamsKernel)
  // With NO_WEIGHTS, each stream of the result is that of the source.
  SHARED PLAIN = 0u, BY_SIGMOID = 1u, NO_WEIGHTS = 2u;
  CONSTANT(1, WEIGHTS, PLAIN);
  CONSTANT(2, HAS_UPDATE, 0u);

  BEGIN_ARGUMENTS
    uvec3 extent;  // Columns, streams of the result, and tokens.
    uint count;
    Address target;
    Rows source;   // By column, stream and token.
    Rows weights;  // By stream of the result, stream of the source, and token.
    Address update, shares;
    uint weight_stride, streams;       // The first is from column to column.
    uint update_stride, share_stride;  // From token to token.
    float scale;
  END_ARGUMENTS
END_KERNEL
