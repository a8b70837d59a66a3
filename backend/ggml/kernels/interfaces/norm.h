// The constants and arguments of norm.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(NormKernel)
  // The first three give a row, and the others one number.
  SHARED ROOT_MEAN_SQUARE = 0u, STANDARDISE = 1u, UNIT_LENGTH = 2u, SUM = 3u, MEAN = 4u, LAST_MAXIMUM = 5u;
  // What is done with a second operand, after the weights.
  SHARED NO_OPERAND = 0u, ADD_OPERAND = 1u, GATE_BY_SILU = 2u;
  CONSTANT(1, TEAM, 32u);
  CONSTANT(2, WIDTH, 1u);
  CONSTANT(3, KIND, ROOT_MEAN_SQUARE);
  CONSTANT(4, IS_WEIGHTED, 0u);
  CONSTANT(5, EPILOGUE, NO_OPERAND);

  BEGIN_ARGUMENTS
    uvec3 extent;  // The first counts runs.
    uint row_count;
    Address weights;
    Rows source, target, operand;
    float epsilon, factor;
  END_ARGUMENTS
END_KERNEL
