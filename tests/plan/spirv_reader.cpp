#include "tests/plan/spirv_reader.h"

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "shaders/modules.h"

namespace anygemm::test {
namespace {

// Numbers from the SPIR-V specification.
enum Op : uint32_t {
  op_capability = 17,
  op_type_int = 21,
  op_type_float = 22,
  op_type_vector = 23,
  op_type_array = 28,
  op_type_pointer = 32,
  op_constant_true = 41,
  op_constant = 43,
  op_spec_composite = 51,
  op_spec_operation = 52,
  op_function = 54,
  op_variable = 59,
  op_decorate = 71,
  op_extract = 81,
  op_add = 128,
  op_subtract = 130,
  op_multiply = 132,
  op_divide = 134,
  op_modulo = 137,
  op_logical_equal = 164,
  op_logical_not_equal = 165,
  op_logical_or = 166,
  op_logical_and = 167,
  op_logical_not = 168,
  op_select = 169,
  op_equal = 170,
  op_not_equal = 171,
  op_greater = 172,
  op_greater_or_equal = 174,
  op_less = 176,
  op_less_or_equal = 178,
  op_shift_right = 194,
  op_shift_left = 196,
  op_or = 197,
  op_and = 199,
};
constexpr uint32_t kHeaderWords = 5;
constexpr uint32_t kSpecIdDecoration = 1;
constexpr uint32_t kWorkgroupStorage = 4;
constexpr uint32_t kShaderCapability = 1;
constexpr uint32_t kDeviceAddressCapability = 5347;

// A constant's value, or a type's size in bytes, by id.
using Values = std::vector<uint32_t>;

uint32_t evaluate(uint32_t operation, std::span<const uint32_t> ids, const Values& values) {
  const uint32_t x = values.at(ids[0]);
  // The only composite is the workgroup size, which is held as its x.
  if (operation == op_extract) return x;
  if (operation == op_logical_not) return x == 0 ? 1 : 0;
  const uint32_t y = values.at(ids[1]);
  const auto truth = [](bool holds) { return holds ? 1U : 0U; };
  // clang-format off
  switch (operation) {
    case op_add: return x + y;
    case op_subtract: return x - y;
    case op_multiply: return x * y;
    case op_divide: return y == 0 ? 0 : x / y;
    case op_modulo: return y == 0 ? 0 : x % y;
    case op_logical_equal: case op_equal: return truth(x == y);
    case op_logical_not_equal: case op_not_equal: return truth(x != y);
    case op_logical_or: case op_or: return x | y;
    case op_logical_and: case op_and: return x & y;
    case op_select: return x != 0 ? y : values.at(ids[2]);
    case op_greater: return truth(x > y);
    case op_greater_or_equal: return truth(x >= y);
    case op_less: return truth(x < y);
    case op_less_or_equal: return truth(x <= y);
    case op_shift_right: return x >> y;
    case op_shift_left: return x << y;
    default: throw std::runtime_error("unknown operation on constants: " + std::to_string(operation));
  }
  // clang-format on
}

}  // namespace

ShaderNeeds needs_of(const host::PipelineKey& pipeline) {
  const std::span<const uint32_t> words = shaders::find_module(pipeline.module);
  if (words.empty()) throw std::runtime_error("no module named " + pipeline.module);
  Values values(words[3], 0);
  ShaderNeeds needs;
  for (size_t at = kHeaderWords; (words[at] & 0xffff) != op_function; at += words[at] >> 16) {
    const std::span<const uint32_t> operands = words.subspan(at + 1, (words[at] >> 16) - 1);
    switch (words[at] & 0xffff) {
      case op_capability:
        needs.beyond_baseline |= operands[0] != kShaderCapability && operands[0] != kDeviceAddressCapability;
        break;
      case op_decorate:
        if (operands[1] == kSpecIdDecoration) values.at(operands[0]) = pipeline.constants.at(operands[2]);
        break;
      case op_type_int:
      case op_type_float:
        values.at(operands[0]) = operands[1] / 8;
        break;
      case op_type_vector:
        values.at(operands[0]) = values.at(operands[1]) * operands[2];
        break;
      case op_type_array:
        values.at(operands[0]) = values.at(operands[1]) * values.at(operands[2]);
        break;
      case op_type_pointer:
        values.at(operands[0]) = values.at(operands[2]);
        break;
      case op_constant_true:
        values.at(operands[1]) = 1;
        break;
      case op_constant:
        values.at(operands[1]) = operands[2];
        break;
      case op_spec_composite:
        values.at(operands[1]) = values.at(operands[2]);
        break;
      case op_spec_operation:
        values.at(operands[1]) = evaluate(operands[2], operands.subspan(3), values);
        break;
      case op_variable:
        if (operands[2] == kWorkgroupStorage) needs.shared_bytes += values.at(operands[0]);
        break;
      default:
        break;
    }
  }
  return needs;
}

}  // namespace anygemm::test
