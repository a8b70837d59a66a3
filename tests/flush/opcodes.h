// Numbers from the specifications of SPIR-V and GLSL.std.450, and what a flushing device does with each.
#pragma once

#include <cstdint>

namespace anygemm::test::flush {

enum class Op : uint32_t {
  import_set = 11,
  extended = 12,
  execution_mode = 16,
  capability = 17,
  type_bool = 20,
  type_int = 21,
  type_float = 22,
  type_vector = 23,
  type_pointer = 32,
  type_function = 33,
  constant = 43,
  constant_composite = 44,
  function = 54,
  parameter = 55,
  function_end = 56,
  call = 57,
  variable = 59,
  load = 61,
  store = 62,
  access_chain = 65,
  decorate = 71,
  copy = 83,
  add = 128,
  multiply_floats = 133,
  logical_and = 167,
  select = 169,
  equal = 170,
  less = 176,
  less_floats = 184,
  greater_floats = 186,
  bitwise_and = 199,
  phi = 245,
  loop_merge = 246,
  label = 248,
  branch = 249,
  branch_conditional = 250,
  return_value = 254,
  type_matrix = 4456,
  matrix_multiply_add = 4459,
  matrix_length = 4460,
};

inline constexpr uint32_t kFloat16Capability = 9;
inline constexpr uint32_t kDenormPreserveCapability = 4464;
inline constexpr uint32_t kDenormPreserveMode = 4459;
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
