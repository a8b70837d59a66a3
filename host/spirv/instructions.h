#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Just enough of SPIR-V to walk a compute shader and to evaluate its specialization constants.
namespace anygemm::spirv {

// Numbers from the SPIR-V specification.
enum class Op : uint32_t {
  name = 5,
  line = 8,
  extension = 10,
  import_extended = 11,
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
  spec_true = 48,
  spec_false = 49,
  spec_constant = 50,
  spec_composite = 51,
  spec_operation = 52,
  function = 54,
  function_end = 56,
  function_call = 57,
  variable = 59,
  store = 62,
  copy_memory = 63,
  decorate = 71,
  group_decorate = 74,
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
  atomic_store = 228,
  phi = 245,
  loop_merge = 246,
  selection_merge = 247,
  label = 248,
  branch = 249,
  branch_conditional = 250,
  switch_branch = 251,
  unreachable = 255,
  decorate_id = 332,
  signed_dot = 4450,
  last_dot = 4455,
  matrix_store = 4458,
  decorate_string = 5632,
};

inline constexpr size_t kHeaderWords = 5;
inline constexpr size_t kIdBoundWord = 3;
inline constexpr uint32_t kInt64Capability = 11;
inline constexpr std::string_view kStandardInstructions = "GLSL.std.450";

// Throws Failure::invalid_argument. A module may be a caller's, so nothing here reads past its end.
[[noreturn]] void refuse_module(const std::string& fault);

constexpr uint32_t first_word(Op op, size_t operands) {
  return (static_cast<uint32_t>(operands + 1) << 16U) | static_cast<uint32_t>(op);
}

struct Instruction {
  std::span<const uint32_t> words;

  [[nodiscard]] Op op() const { return static_cast<Op>(words[0] & 0xffffU); }
  [[nodiscard]] std::span<const uint32_t> operands(size_t first = 0) const {
    if (first >= words.size()) refuse_module("has an instruction with too few operands");
    return words.subspan(first + 1);
  }
  uint32_t operator[](size_t operand) const {
    if (operand + 1 >= words.size()) refuse_module("has an instruction with too few operands");
    return words[operand + 1];
  }
  // The literal string that starts at an operand.
  [[nodiscard]] std::string text(size_t operand) const;
};

std::vector<Instruction> instructions_of(std::span<const uint32_t> module);

// The labels to which an instruction can branch. A switch's selector has 32 bits.
std::vector<uint32_t> branch_targets(const Instruction& instruction);

// By id: the value of each boolean and 32-bit integer constant, where it is known. The workgroup size is held
// as its x.
using Values = std::vector<std::optional<uint32_t>>;

// Element i of `constants` is specialization constant i.
Values constant_values(std::span<const uint32_t> module, std::span<const uint32_t> constants);

// The result of an operation on the values of `ids`, if that is known.
std::optional<uint32_t> evaluate(Op op, std::span<const uint32_t> ids, const Values& values);

}  // namespace anygemm::spirv
