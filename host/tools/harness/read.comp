#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require

// Reads memory and does nothing with it: the floor under a product that is bound by its weights.

layout(local_size_x = 256) in;
#define THREAD gl_LocalInvocationID.x

#include "common/address.glsl"

layout(push_constant) uniform Arguments {
  Address source, sink;
  uint vectors;  // Of 16 bytes.
  uint wanted;
}
args;

const uint LOADS = 8u;

void main() {
  uint first = gl_WorkGroupID.x * gl_WorkGroupSize.x * LOADS;
  Words4 own = Words4(advance(args.source, first, 16u));
  uvec4 bits = uvec4(0u);
  [[unroll]] for (uint i = 0u; i < LOADS; ++i) bits ^=
      own.at[min(i * gl_WorkGroupSize.x + THREAD, args.vectors - 1u - first)];
  // A store that the compiler cannot rule out keeps the loads.
  if ((bits.x ^ bits.y ^ bits.z ^ bits.w) == args.wanted) Words(args.sink).at[0] = 1u;
}
