// w8: unsigned 8-bit codes, with scales and zero points beside them.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 32u;
const uint LOW_BITS = 8u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;

#define LOW_BIT(sub_block, i) (8u * (i))

#include "formats/parts/group_scales.glsl"
