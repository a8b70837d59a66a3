// Numbers from the specifications of SPIR-V and GLSL.std.450, and what a flushing device does with each.
#pragma once

#include <cstdint>

#include "host/spirv/instructions.h"

namespace anygemm::test::flush {

using spirv::Op;

// The instructions that the library itself never looks at.
inline constexpr Op kOpTypeBool{20};
inline constexpr Op kOpTypeFunction{33};
inline constexpr Op kOpConstantComposite{44};
inline constexpr Op kOpParameter{55};
inline constexpr Op kOpLoad{61};
inline constexpr Op kOpAccessChain{65};
inline constexpr Op kOpCopy{83};
inline constexpr Op kOpMultiplyFloats{133};
inline constexpr Op kOpLessFloats{184};
inline constexpr Op kOpGreaterFloats{186};
inline constexpr Op kOpReturnValue{254};
inline constexpr Op kOpTypeMatrix{4456};
inline constexpr Op kOpMatrixMultiplyAdd{4459};
inline constexpr Op kOpMatrixLength{4460};

inline constexpr uint32_t kFloat16Capability = 9;
inline constexpr uint32_t kFunctionStorage = 7;
inline constexpr uint32_t kUnrollLoop = 1;
inline constexpr uint32_t kPackHalf2x16 = 58;
inline constexpr uint32_t kUnpackHalf2x16 = 62;

enum class Effect { keeps_bits, flushes, unknown };

constexpr bool within(uint32_t number, uint32_t first, uint32_t last) {
  return first <= number && number <= last;
}

// Instructions with literal operands, which could be mistaken for the ids of f16 values, keep bits too.
constexpr Effect effect_of(Op op) {
  const auto code = static_cast<uint32_t>(op);
  if (code == 1 || code == 8 ||                            // Undef, Line.
      within(code, 54, 63) ||                              // Functions, variables, loads and stores.
      within(code, 77, 83) ||                              // Composites.
      code == 124 || code == 169 ||                        // Bitcast, Select.
      within(code, 245, 254) ||                            // Phi, branches and returns.
      within(code, 337, 338) || within(code, 345, 348) ||  // Subgroup broadcasts and shuffles.
      within(code, 4457, 4458)) {                          // Cooperative-matrix loads and stores.
    return Effect::keeps_bits;
  }
  if (within(code, 109, 112) || code == 115 ||                     // Conversions.
      code == 127 || code == 129 || code == 131 || code == 133 ||  // FNegate, FAdd, FSub, FMul.
      code == 136 || within(code, 140, 143) || code == 148 ||      // FDiv, remainders, times a scalar, Dot.
      within(code, 156, 157) || within(code, 180, 191) ||          // IsNan, IsInf, comparisons.
      code == 350 || code == 352 || code == 355 || code == 358 ||  // Subgroup FAdd, FMul, FMin, FMax.
      code == 4427 || code == 4459) {                              // FmaKHR, CooperativeMatrixMulAddKHR.
    return Effect::flushes;
  }
  return Effect::unknown;
}

constexpr Effect effect_of_extended(uint32_t code) {
  const bool known = within(code, 1, 32) ||                     // Round to InverseSqrt.
                     code == 37 || code == 40 || code == 43 ||  // FMin, FMax, FClamp.
                     code == 46 || code == 50 || code == 53 ||  // FMix, Fma, Ldexp.
                     within(code, 79, 81);                      // NMin, NMax, NClamp.
  return known ? Effect::flushes : Effect::unknown;
}

}  // namespace anygemm::test::flush
