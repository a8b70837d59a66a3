// IQ2_XXS: an f16 factor. Each 32 weights then have four indexes, and a word with their signs and a scale.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 66u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 4u;
const uint CODE_LENGTH = 8u, LOW_BITS = 8u, HIGH_BITS = 0u, SIGN_BITS = 7u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 32u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (16u + 64u * (sub_block) + 8u * (i))
#define SIGNS_BIT(sub_block, octet) (48u + 64u * (sub_block) + 7u * (octet))
#define SCALE_BIT(sub_block) (76u + 64u * (sub_block))

const uvec2 CODEBOOK[64] = {
#include "formats/codebooks/iq2_xxs.inc"
};

#include "formats/parts/iq2.glsl"
