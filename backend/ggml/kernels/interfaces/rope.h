// The constants and arguments of rope.comp.
#include "common.h"

BEGIN_KERNEL(RopeKernel)
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, IS_NEOX, 0u);  // An element turns with the one half the span further on.
  CONSTANT(3, SOURCE_TYPE, TYPE_F32);
  CONSTANT(4, TARGET_TYPE, TYPE_F32);
  CONSTANT(5, IS_NORMALISED, 0u);
  CONSTANT(6, HAS_FACTORS, 0u);
  CONSTANT(7, INDEX_WORDS, 0u);

  BEGIN_ARGUMENTS
    // A couple is two neighbouring elements, so that an f16 one is a whole word.
    Address positions, factors, indices, weights;
    Rows source;
    Rows target;  // With indices, the last stride is the number of rows.
    uint couples_and_heads, tokens, row_count;
    uint span;  // The first couple that turns, and how many do.
    uint ramp;  // YaRN's first frequency, and how many it takes.
    float epsilon, log2_theta_scale, frequency_scale, extrapolation, magnitude;
  END_ARGUMENTS
END_KERNEL
