// w4: unsigned 4-bit codes, the low half of a byte first, with scales and zero points beside them.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 16u;
const uint LOW_BITS = 4u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 8u;

#define LOW_BIT(sub_block, i) (4u * (i))

#include "formats/parts/group_scales.glsl"
