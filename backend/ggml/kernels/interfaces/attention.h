// The constants and arguments of attention.comp and attention_matrix.comp.
#include "common.h"

BEGIN_KERNEL(AttentionKernel)
  CONSTANT(1, ROWS, 4u);    // The queries of a tile.
  CONSTANT(2, BLOCK, 32u);  // The keys of one iteration.
  CONSTANT(3, KEY_DIM, 128u);
  CONSTANT(4, VALUE_DIM, 128u);
  CONSTANT(5, KEY_TYPE, TYPE_F16);
  CONSTANT(6, VALUE_TYPE, TYPE_F16);
  CONSTANT(7, HAS_MASK, 1u);
  CONSTANT(8, IS_CAPPED, 0u);
  CONSTANT(9, IS_PARTIAL, 0u);  // The results go to attention_merge.comp.
  // In attention.comp, the teams of invocations that each take their own values of a block.
  CONSTANT(10, VALUE_TEAMS, 4u);
  // In attention_matrix.comp, the MMA shape.
  CONSTANT(11, MMA_M, 16u);
  CONSTANT(12, MMA_N, 16u);
  CONSTANT(13, MMA_K, 16u);

  BEGIN_ARGUMENTS
    Address mask, target;
    Rows queries, keys, values;
    // A name with "and" holds two 16-bit numbers. The GQA ratio is the query heads of one key head.
    uint mask_rows, mask_heads_and_batches;
    uint tokens, key_heads_and_gqa_ratio, key_count, splits;
    float scale, cap, max_bias;
  END_ARGUMENTS
END_KERNEL
