#extension GL_EXT_bfloat16 : require

#define UnitElement bfloat16_t
#define UnitWord bf16vec2
const uint UNIT_TYPE = TYPE_BF16, OTHER_HALF_TYPE = TYPE_F16;

UnitWord unit_elements(uint word) { return uintBitsToBFloat16EXT(unpackUint2x16(word)); }
uint unit_word(UnitWord elements) { return packUint2x16(bfloat16BitsToUintEXT(elements)); }
uint round_to_unit(vec2 pair) { return narrow_pair(pair, TYPE_BF16); }
