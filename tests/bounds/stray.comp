#version 460
// Copies 32 bytes, or with MATRIX a fragment of 128 bytes, from and to wherever it is told. It holds
// addresses as the kernels do, and has one item.
#extension GL_GOOGLE_include_directive : require
#ifdef MATRIX
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif

#include "../../host/tools/harness/tool_kernel.glsl"

layout(push_constant) uniform Arguments {
  LIBRARY_ARGUMENTS;
  Address from, to;
}
args;

void main() {
#ifdef MATRIX
  coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> fragment;
  coopMatLoad(fragment, Words4(args.from).at, 0, 1, gl_CooperativeMatrixLayoutRowMajor);
  coopMatStore(fragment, Words4(args.to).at, 0, 1, gl_CooperativeMatrixLayoutRowMajor);
#else
  Words(args.to).at[gl_LocalInvocationIndex] = Words(args.from).at[gl_LocalInvocationIndex];
#endif
  leave_mark(args.marks);
}
