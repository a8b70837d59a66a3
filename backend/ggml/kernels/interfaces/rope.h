// The constants and arguments of rope.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(RopeKernel)
  // How the frequencies are shared out among a token's four positions. In SECTIONS_ANEW each section starts
  // from the highest frequency.
  SHARED ONE_POSITION = 0u, SECTIONS = 1u, SECTIONS_ANEW = 2u, INTERLEAVED = 3u;
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, IS_NEOX, 0u);  // An element turns with the one half the span further on.
  CONSTANT(3, SOURCE_TYPE, TYPE_F32);
  CONSTANT(4, TARGET_TYPE, TYPE_F32);
  CONSTANT(5, IS_NORMALISED, 0u);
  CONSTANT(6, HAS_FACTORS, 0u);
  CONSTANT(7, INDEX_WORDS, 0u);
  // A model fixes these, and the arguments have no room for them.
  CONSTANT(8, POSITIONS, ONE_POSITION);
  CONSTANT(9, FIRST_SECTIONS, 0u);  // The lengths of two sections.
  CONSTANT(10, LAST_SECTIONS, 0u);
  CONSTANT(11, RAMP_START, 0u);  // The bits of YaRN's first frequency.
  CONSTANT(12, IS_BACKWARD, 0u);
  CONSTANT(13, IS_YARN, 0u);

  BEGIN_ARGUMENTS
    // A couple is two neighbouring elements, so that an f16 one is a whole word.
    Address positions, factors, indices, weights;
    Rows source;
    Rows target;  // With indices, the last stride is the number of rows.
    uint couples_and_heads, tokens, row_count;
    uint span;  // The first couple that turns, and how many do.
    float ramp_length, epsilon, log2_theta_scale, frequency_scale, extrapolation, magnitude;
  END_ARGUMENTS
END_KERNEL
