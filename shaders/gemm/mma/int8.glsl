#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require

#define UnitElement int8_t
#define UnitWord i8vec4
const uint UNIT_TYPE = TYPE_I8;

// With unpack8, an H100 multiplies packed operands 10% more slowly.
UnitWord unit_elements(uint word) {
  return UnitWord(int8_t(word), int8_t(word >> 8u), int8_t(word >> 16u), int8_t(word >> 24u));
}

uint unit_word(UnitWord elements) { return uint(pack32(elements)); }
