#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// Just enough of SPIR-V to read our own modules.
namespace anygemm::shaders {

// Numbers from the SPIR-V specification.
enum class Op : uint32_t {
  extension = 10,
  extended = 12,
  entry_point = 15,
  execution_mode = 16,
  capability = 17,
  type_int = 21,
  type_float = 22,
  type_vector = 23,
  type_array = 28,
  type_pointer = 32,
  constant_true = 41,
  constant_false = 42,
  constant = 43,
  spec_composite = 51,
  spec_operation = 52,
  function = 54,
  function_end = 56,
  function_call = 57,
  variable = 59,
  store = 62,
  copy_memory = 63,
  decorate = 71,
  construct = 80,
  extract = 81,
  convert_unsigned = 113,
  convert_to_pointer = 120,
  bitcast = 124,
  add = 128,
  subtract = 130,
  multiply = 132,
  divide = 134,
  modulo = 137,
  add_with_carry = 149,
  logical_equal = 164,
  logical_not_equal = 165,
  logical_or = 166,
  logical_and = 167,
  logical_not = 168,
  select = 169,
  equal = 170,
  not_equal = 171,
  greater = 172,
  greater_or_equal = 174,
  less = 176,
  less_or_equal = 178,
  shift_right = 194,
  shift_left = 196,
  bitwise_or = 197,
  bitwise_xor = 198,
  bitwise_and = 199,
  control_barrier = 224,
  memory_barrier = 225,
  phi = 245,
  loop_merge = 246,
  selection_merge = 247,
  label = 248,
  branch = 249,
  branch_conditional = 250,
  switch_branch = 251,
  unreachable = 255,
  signed_dot = 4450,
  matrix_store = 4458,
};

inline constexpr size_t kHeaderWords = 5;

struct Instruction {
  std::span<const uint32_t> words;

  [[nodiscard]] Op op() const { return static_cast<Op>(words[0] & 0xffffU); }
  [[nodiscard]] std::span<const uint32_t> operands() const { return words.subspan(1); }
  uint32_t operator[](size_t operand) const { return words[operand + 1]; }
};

std::vector<Instruction> instructions_of(std::span<const uint32_t> module);

// By id: the value of each boolean and unsigned constant, where it is known. The workgroup size is held as
// its x.
using Values = std::vector<std::optional<uint32_t>>;

// Element i of `constants` is specialization constant i.
Values constant_values(std::span<const uint32_t> module, std::span<const uint32_t> constants);

// The result of an operation on the values of `ids`, if that is known.
std::optional<uint32_t> evaluate(Op op, std::span<const uint32_t> ids, const Values& values);

}  // namespace anygemm::shaders
