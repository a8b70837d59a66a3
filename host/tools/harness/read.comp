#version 460
// Reads memory and does nothing with it. No GEMM that is bound by its weights can be faster.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

#include "tool_kernel.glsl"

layout(push_constant) uniform Arguments {
  LIBRARY_ARGUMENTS;
  Address source, sink;
  uint vectors;  // Of 16 bytes.
  uint wanted;
}
args;

const uint LOADS = 8u;  // By one invocation, in one item.

void main() {
  uvec4 bits = uvec4(0u);
  FOR_EACH_ITEM(item) {
    uint first = item * gl_WorkGroupSize.x * LOADS;
    Words4 own = Words4(advance(args.source, first, 16u));
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
      bits ^= own.at[min(i * gl_WorkGroupSize.x + THREAD, args.vectors - 1u - first)];
    }
  }
  // A store that the compiler cannot rule out keeps the loads.
  if ((bits.x ^ bits.y ^ bits.z ^ bits.w) == args.wanted) Words(args.sink).at[0] = 1u;
  leave_mark(args.marks);
}
