#version 460
// Copies arguments that outgrow the push constants into the workspace. Unlike vkCmdUpdateBuffer it needs
// only an address, and no transfer barrier.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

const uint TABLE_WORDS = 28u;

// Laid out as TableWord in host/ops/gemm/shader_interface.h.
layout(push_constant) uniform Arguments {
  Address table, marks;
  uint words[TABLE_WORDS];
}
args;

void main() {
  if (THREAD == 0u)
    UNROLLED(i, TABLE_WORDS) Words(args.table).at[i] = args.words[i];
  leave_mark(args.marks);
}
