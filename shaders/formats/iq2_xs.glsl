// IQ2_XS: an f16 factor, 16 bits of index and signs for each 8 weights, and a scale for each 16.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 74u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 8u;
const uint CODE_LENGTH = 8u, LOW_BITS = 8u, HIGH_BITS = 1u, SIGN_BITS = 7u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (16u + 64u * (sub_block) + 16u * (i))
#define HIGH_BIT(sub_block, i) (LOW_BIT(sub_block, i) + 8u)
#define SIGNS_BIT(sub_block, octet) (LOW_BIT(sub_block, octet) + 9u)
#define SCALE_BIT(sub_block) (8u * (66u + (sub_block)))

const uvec2 CODEBOOK[128] = {
#include "formats/codebooks/iq2_xs.inc"
};

#include "formats/parts/iq2.glsl"
