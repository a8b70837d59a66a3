#version 460
// Puts a subnormal f16 through each kind of instruction. The answers are in the order of flush_test.cpp.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_spirv_intrinsics : require

#ifdef PRESERVE
// DenormPreserve for 16 bits.
spirv_execution_mode(capabilities = [4464], 4459, 16);
#endif

#include "../../host/tools/harness/tool_kernel.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Memory {
  uint tiny_pair;  // The bits of 2^-20, twice.
  uint ones;       // The same of 1.
  float small;     // 2^-10.
  float answers[17];
  uint tiny_matrix[32];
  uint matrix_of_ones[32];
  uint scaled[32];
  float left_sums[64];
  float right_sums[64];
};
layout(push_constant) uniform Arguments {
  LIBRARY_ARGUMENTS;  // There is one item.
  Address memory;
}
args;

#define Fragment(type, use) coopmat<type, gl_ScopeSubgroup, 8, 8, use>

// By integer instructions alone.
float subnormal_value(uint bits) { return float(bits & 0xffffu) / 16777216.0; }
float subnormal_value(float16_t value) { return subnormal_value(packFloat2x16(f16vec2(value))); }

void main() {
  Memory m = Memory(args.memory);
  f16vec2 tiny = unpackFloat2x16(m.tiny_pair), one = unpackFloat2x16(m.ones);
  float16_t small = float16_t(m.small);
  if (gl_LocalInvocationIndex == 0u) {
    uint i = 0u;
    m.answers[i++] = subnormal_value(m.small > 0.0 ? tiny.x : one.x);
    m.answers[i++] = unpackHalf2x16(m.tiny_pair).x;
    m.answers[i++] = unpackHalf2x16(m.tiny_pair).y;
    m.answers[i++] = subnormal_value(packHalf2x16(vec2(m.small * m.small, 1.0)));
    m.answers[i++] = subnormal_value(packHalf2x16(vec2(1.0, m.small * m.small)) >> 16);
    m.answers[i++] = vec2(tiny).y;
    m.answers[i++] = subnormal_value(float16_t(m.small * m.small));
    precise float16_t product = small * small;
    m.answers[i++] = subnormal_value(product);
    m.answers[i++] = float((tiny * (one.x / small)).y) * m.small;
    m.answers[i++] = float(tiny.x + small) - m.small;
    m.answers[i++] = float(fma(tiny, one, f16vec2(small)).y) - m.small;
    m.answers[i++] = float(dot(f16vec2(tiny.x, small), one)) - m.small;
    m.answers[i++] = subnormal_value(min(tiny.x, one.x));
    m.answers[i++] = float(small * (small * 64.0hf)) / 64.0;
  }

  Fragment(float16_t, gl_MatrixUseA) a;
  Fragment(float16_t, gl_MatrixUseB) b;
  const Fragment(float, gl_MatrixUseAccumulator) zero = Fragment(float, gl_MatrixUseAccumulator)(0.0);
  const int ROWS = gl_CooperativeMatrixLayoutRowMajor;
  coopMatLoad(a, m.tiny_matrix, 0, 4, ROWS);
  coopMatLoad(b, m.matrix_of_ones, 0, 4, ROWS);
  coopMatStore(a * one.x, m.scaled, 0, 4, ROWS);
  coopMatStore(coopMatMulAdd(a, b, zero), m.left_sums, 0, 8, ROWS);
  coopMatLoad(a, m.matrix_of_ones, 0, 4, ROWS);
  coopMatLoad(b, m.tiny_matrix, 0, 4, ROWS);
  coopMatStore(coopMatMulAdd(a, b, zero), m.right_sums, 0, 8, ROWS);
  leave_mark(args.marks);
}
