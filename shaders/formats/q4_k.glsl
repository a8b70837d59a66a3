// Q4_K: 256 codes of 4 bits. Each 32 have a 6-bit scale and minimum, under two f16 factors.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 144u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 16u;
const uint LOW_BITS = 4u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = true;

#define LOW_BIT(sub_block, i) (8u * (16u + (sub_block) / 2u * 32u + (i)) + (sub_block) % 2u * 4u)

#include "formats/parts/k_scales.glsl"
