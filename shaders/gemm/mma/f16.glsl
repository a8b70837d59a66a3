// DenormPreserve, for 16 bits. A device that cannot keep f16 subnormals is given no f16 matrix unit.
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4464], 4459, 16);

#define UnitElement float16_t
#define UnitWord f16vec2
const uint UNIT_TYPE = TYPE_F16, OTHER_HALF_TYPE = TYPE_BF16;

UnitWord unit_elements(uint word) { return unpackFloat2x16(word); }
uint unit_word(UnitWord elements) { return packFloat2x16(elements); }
uint round_to_unit(vec2 pair) { return packFloat2x16(f16vec2(pair)); }
