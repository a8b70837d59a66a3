#version 460
// Shows what a device does with float arithmetic that Vulkan leaves open. Each operation has operands of its
// own, from memory, so that no compiler can fold it or share its work with another.
#extension GL_GOOGLE_include_directive : require

#include "../harness/tool_kernel.glsl"

// The numbers are those of Operation in checks/arithmetic_checks.cpp.
const uint INCREMENT = 0u, FMA = 1u, MULTIPLY_ADD = 2u, PRECISE_MULTIPLY_ADD = 3u, ADD = 4u, MULTIPLY = 5u,
           FROM_INTEGER = 6u, TO_HALF = 7u, FROM_HALF = 8u, OPERATIONS = 9u;

// A probe has four words for each operation: three operands, and the result. The kernel has one item,
// in which each invocation runs one probe.
layout(push_constant) uniform Arguments {
  LIBRARY_ARGUMENTS;
  Address probes;
}
args;

#define WORD(operation, i) Words(args.probes).at[4u * (THREAD * OPERATIONS + operation) + i]
#define VALUE(operation, i) uintBitsToFloat(WORD(operation, i))

void main() {
  WORD(INCREMENT, 3u) = WORD(INCREMENT, 0u) + 1u;
  WORD(FMA, 3u) = floatBitsToUint(fma(VALUE(FMA, 0u), VALUE(FMA, 1u), VALUE(FMA, 2u)));
  WORD(MULTIPLY_ADD, 3u) =
      floatBitsToUint(VALUE(MULTIPLY_ADD, 0u) * VALUE(MULTIPLY_ADD, 1u) + VALUE(MULTIPLY_ADD, 2u));
  precise float unfused =
      VALUE(PRECISE_MULTIPLY_ADD, 0u) * VALUE(PRECISE_MULTIPLY_ADD, 1u) + VALUE(PRECISE_MULTIPLY_ADD, 2u);
  WORD(PRECISE_MULTIPLY_ADD, 3u) = floatBitsToUint(unfused);
  WORD(ADD, 3u) = floatBitsToUint(VALUE(ADD, 0u) + VALUE(ADD, 1u));
  WORD(MULTIPLY, 3u) = floatBitsToUint(VALUE(MULTIPLY, 0u) * VALUE(MULTIPLY, 1u));
  WORD(FROM_INTEGER, 3u) = floatBitsToUint(float(int(WORD(FROM_INTEGER, 0u))));
  WORD(TO_HALF, 3u) = packHalf2x16(vec2(VALUE(TO_HALF, 0u), 0.0));
  WORD(FROM_HALF, 3u) = floatBitsToUint(unpackHalf2x16(WORD(FROM_HALF, 0u)).x);
  leave_mark(args.marks);
}
