// The element type of bf16 fragments, and conversions to it.
#extension GL_EXT_bfloat16 : require

#define MmaElement bfloat16_t
#define MmaWord bf16vec2
const uint MMA_TYPE = TYPE_BF16, OTHER_HALF_TYPE = TYPE_F16;

MmaWord mma_elements(uint word) { return uintBitsToBFloat16EXT(unpackUint2x16(word)); }
uint mma_word(MmaWord elements) { return packUint2x16(bfloat16BitsToUintEXT(elements)); }
uint round_to_mma_type(vec2 pair) { return narrow_pair(pair, TYPE_BF16); }
