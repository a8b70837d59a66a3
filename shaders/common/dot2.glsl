// The dot product of two pairs of f16, added to an f32. No compiler makes it from plain arithmetic.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require

// OpFDot2MixAcc32VALVE, under the capability DotProductFloat16AccFloat32VALVE.
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912],
                  id = 6916) float mixed_dot(f16vec2 x, f16vec2 y, float sum);

float add_dot2(uint x, uint y, float sum) {
  // glslang 16 can crash if the arguments are calls.
  f16vec2 first = unpackFloat2x16(x), second = unpackFloat2x16(y);
  return mixed_dot(first, second, sum);
}

// From two words of elements 0 and 1 of two lines, the word of both lines' elements 0, and that of their 1.
uvec2 zip_halves(uint first, uint second) {
  return uvec2(first & 0xffffu | second << 16, first >> 16 | second & 0xffff0000u);
}
