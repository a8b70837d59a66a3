// Q5_K: Q4_K with 32 bytes of fifth bits before the codes.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 176u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 16u;
const uint LOW_BITS = 4u, HIGH_BITS = 1u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = true;

#define LOW_BIT(sub_block, i) (8u * (48u + (sub_block) / 2u * 32u + (i)) + (sub_block) % 2u * 4u)
#define HIGH_BIT(sub_block, i) (8u * (16u + (i)) + (sub_block))

#include "formats/parts/k_scales.glsl"
