#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require

#define UnitElement int8_t
#define UnitWord i8vec4
const uint UNIT_TYPE = TYPE_I8;

UnitWord unit_elements(uint word) { return unpack8(int(word)); }
uint unit_word(UnitWord elements) { return uint(pack32(elements)); }
