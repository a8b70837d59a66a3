#include "host/spirv/instructions.h"

#include <map>
#include <set>

#include "host/core/error.h"

namespace anygemm::spirv {
namespace {

constexpr uint32_t kSpecIdDecoration = 1;

std::optional<uint32_t> binary(Op op, uint32_t x, uint32_t y) {
  const auto truth = [](bool holds) { return holds ? 1U : 0U; };
  // clang-format off
  switch (op) {
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply: return x * y;
    case Op::divide: return y == 0 ? 0 : x / y;
    case Op::modulo: return y == 0 ? 0 : x % y;
    case Op::logical_equal: case Op::equal: return truth(x == y);
    case Op::logical_not_equal: case Op::not_equal: return truth(x != y);
    case Op::logical_or: case Op::bitwise_or: return x | y;
    case Op::logical_and: case Op::bitwise_and: return x & y;
    case Op::greater: return truth(x > y);
    case Op::greater_or_equal: return truth(x >= y);
    case Op::less: return truth(x < y);
    case Op::less_or_equal: return truth(x <= y);
    case Op::shift_right: return y < 32 ? x >> y : 0;
    case Op::shift_left: return y < 32 ? x << y : 0;
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

void refuse_module(const std::string& fault) {
  throw host::Error(host::Failure::invalid_argument, "spirv " + fault);
}

std::string Instruction::text(size_t operand) const {
  std::string text;
  for (uint32_t word : operands(operand)) {
    for (size_t byte = 0; byte < sizeof word; ++byte, word >>= 8U) {
      if ((word & 0xffU) == 0) return text;
      text.push_back(static_cast<char>(word & 0xffU));
    }
  }
  return text;
}

std::vector<uint32_t> branch_targets(const Instruction& instruction) {
  if (instruction.op() == Op::branch) return {instruction[0]};
  if (instruction.op() == Op::branch_conditional) return {instruction[1], instruction[2]};
  std::vector<uint32_t> targets;
  if (instruction.op() != Op::switch_branch) return targets;
  for (size_t at = 1; at < instruction.operands().size(); at += 2) targets.push_back(instruction[at]);
  return targets;
}

std::vector<Instruction> instructions_of(std::span<const uint32_t> module) {
  std::vector<Instruction> instructions;
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> 16U) {
    const size_t length = module[at] >> 16U;
    if (length == 0 || length > module.size() - at) refuse_module("is cut short, or damaged");
    instructions.push_back({module.subspan(at, length)});
  }
  return instructions;
}

std::optional<uint32_t> evaluate(Op op, std::span<const uint32_t> ids, const Values& values) {
  if (ids.empty()) return std::nullopt;
  const std::optional<uint32_t> x = values.at(ids[0]);
  if (op == Op::extract) return ids.size() == 2 && ids[1] == 0 ? x : std::nullopt;
  if (op == Op::logical_not) return x ? std::optional(1 - *x) : std::nullopt;
  if (op == Op::select) return x && ids.size() == 3 ? values.at(ids[*x != 0 ? 1 : 2]) : std::nullopt;
  if (ids.size() != 2) return std::nullopt;
  const std::optional<uint32_t> y = values.at(ids[1]);
  if (op == Op::logical_and && (x == 0U || y == 0U)) return 0;
  if (op == Op::logical_or && (x == 1U || y == 1U)) return 1;
  return x && y ? binary(op, *x, *y) : std::nullopt;
}

Values constant_values(std::span<const uint32_t> module, std::span<const uint32_t> constants) {
  Values values(module[kIdBoundWord]);
  std::map<uint32_t, uint32_t> given;  // By id.
  std::set<uint32_t> word_types;
  for (const Instruction& instruction : instructions_of(module)) {
    const Op op = instruction.op();
    if (op == Op::function) break;
    if (op == Op::decorate && instruction[1] == kSpecIdDecoration && instruction[2] < constants.size())
      given[instruction[0]] = constants[instruction[2]];
    if (op == Op::type_int && instruction[1] == 32) word_types.insert(instruction[0]);

    if (op == Op::constant_true || op == Op::constant_false)
      values.at(instruction[1]) = op == Op::constant_true ? 1 : 0;
    if (op == Op::constant && word_types.contains(instruction[0])) values.at(instruction[1]) = instruction[2];
    if ((op == Op::spec_true || op == Op::spec_false) && given.contains(instruction[1]))
      values.at(instruction[1]) = given[instruction[1]] != 0 ? 1 : 0;
    if (op == Op::spec_constant && word_types.contains(instruction[0]) && given.contains(instruction[1]))
      values.at(instruction[1]) = given[instruction[1]];
    if (op == Op::spec_composite) values.at(instruction[1]) = values.at(instruction[2]);
    if (op == Op::spec_operation) {
      values.at(instruction[1]) = evaluate(static_cast<Op>(instruction[2]), instruction.operands(3), values);
    }
  }
  return values;
}

}  // namespace anygemm::spirv
