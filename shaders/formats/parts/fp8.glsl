// What the two fp8 formats share. Matrix units see 1/256 of each value, which keeps usual scales normal in
// f16.
const uint SUB_BLOCKS_PER_BLOCK = 1u, BLOCK_BYTES = 32u;
const uint LOW_BITS = 8u, HIGH_BITS = 0u;
const uint CODE_FLIP = 0u, CODE_ZERO = 0u;

#define LOW_BIT(sub_block, i) (8u * (i))
#define F16_UNIT 256.0
#define HAS_FINE_SCALES true

#include "formats/parts/group_scales.glsl"
