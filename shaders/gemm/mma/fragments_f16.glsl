// The element type of f16 fragments, and conversions to it.
#extension GL_EXT_spirv_intrinsics : require
// DenormPreserve, for 16 bits. The planner uses no f16 matrix units on a device that cannot keep subnormals.
spirv_execution_mode(capabilities = [4464], 4459, 16);

#define MmaElement float16_t
#define MmaWord f16vec2
const uint MMA_TYPE = TYPE_F16, OTHER_HALF_TYPE = TYPE_BF16;

MmaWord mma_elements(uint word) { return unpackFloat2x16(word); }
uint mma_word(MmaWord elements) { return packFloat2x16(elements); }
uint round_to_mma_type(vec2 pair) { return packFloat2x16(f16vec2(pair)); }
