// IQ2_S: an f16 factor, the low bytes of 32 indexes, the signs, the high bits, and a scale for each 16
// weights.
const uint SUB_BLOCKS_PER_BLOCK = 8u, BLOCK_BYTES = 82u;
const uint HEADER_OFFSET = 0u, HEADER_BYTES = 2u, SCALE_BITS = 8u;
const uint CODE_LENGTH = 8u, LOW_BITS = 8u, HIGH_BITS = 2u, SIGN_BITS = 8u;
const uint CODE_FLIP = 0u, CODE_ZERO = 128u;
const uint SCALE_LENGTH = 16u;
const bool HAS_OFFSET = false;

#define LOW_BIT(sub_block, i) (8u * (2u + 4u * (sub_block) + (i)))
#define SIGNS_BIT(sub_block, octet) (8u * (34u + 4u * (sub_block) + (octet)))
#define HIGH_BIT(sub_block, i) (8u * (66u + (sub_block)) + 2u * (i))
#define SCALE_BIT(sub_block) (8u * (74u + (sub_block)))

const uvec2 CODEBOOK[256] = {
#include "formats/codebooks/iq2_s.inc"
};

#include "formats/parts/iq2.glsl"
