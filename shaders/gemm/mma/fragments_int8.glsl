// The element type of int8 fragments, and conversions to it.
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require

#define MmaElement int8_t
#define MmaWord i8vec4
const uint MMA_TYPE = TYPE_I8;

// With unpack8, an H100 multiplies packed operands 10% more slowly.
MmaWord mma_elements(uint word) {
  return MmaWord(int8_t(word), int8_t(word >> 8u), int8_t(word >> 16u), int8_t(word >> 24u));
}

uint mma_word(MmaWord elements) { return uint(pack32(elements)); }
