#include "host/plan/operands.h"

#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/plan/overlap.h"

namespace anygemm::host {
namespace {

using std::to_string;

void check_span(const OperandNeeds& needs, Operand operand, const Span& span, uint64_t bytes,
                uint64_t alignment) {
  const auto refuse = [&](const std::string& fault) {
    throw Error(Failure::invalid_argument, needs.name_of(operand) + fault);
  };
  if (span.address == 0) refuse(" is null, and " + to_string(bytes) + " bytes of it are needed");
  if ((span.address & (alignment - 1)) != 0)
    refuse("'s address is not a multiple of " + to_string(alignment) + " bytes");
  if (span.bytes < bytes)
    refuse(" is too small: it has " + to_string(span.bytes) + " bytes and needs " + to_string(bytes));
  if (span.address > kSaturated - bytes) refuse("'s address plus its size overflows");
}

}  // namespace

std::string_view operand_name(Operand operand) {
  constexpr std::array<std::string_view, kOperandCount> kNames{
      "a",        "b",   "c",    "d",     "bias",         "workspace",      "marks",    "a_scales", "a_zeros",
      "b_scales", "ids", "mask", "sinks", "norm_weights", "expert_weights", "residual", "result"};
  return kNames.at(static_cast<size_t>(operand));
}

Axes OperandNeeds::axes_of(Operand operand) const {
  if (operand <= Operand::d) return matrix_axes.at(static_cast<size_t>(operand));
  return operand == Operand::ids || operand == Operand::mask ? id_axes : Axes{};
}

std::string OperandNeeds::name_of(Operand operand) const {
  constexpr std::array kHeld{" (the queries)", " (the keys)", " (the values)", " (the output)"};
  const bool is_tensor = is_attention && operand <= Operand::d;
  return std::string(operand_name(operand)) + (is_tensor ? kHeld.at(static_cast<size_t>(operand)) : "");
}

void validate(const OperandNeeds& needs, const Operands& operands) {
  for (const Operand operand :
       {Operand::workspace, Operand::a, Operand::b, Operand::c, Operand::d, Operand::bias, Operand::a_scales,
        Operand::a_zeros, Operand::b_scales, Operand::ids, Operand::mask, Operand::sinks,
        Operand::norm_weights, Operand::expert_weights, Operand::residual, Operand::result}) {
    const auto index = static_cast<size_t>(operand);
    if (needs.bytes.at(index) != 0)
      check_span(needs, operand, operands[operand], needs.bytes.at(index), needs.alignment.at(index));
  }
  if (operands[Operand::marks].address != 0) {
    check_span(needs, Operand::marks, operands[Operand::marks], sizeof(uint32_t), sizeof(uint32_t));
  }
  if (operands.arguments.size() != needs.argument_bytes) {
    throw Error(Failure::invalid_argument, "operands.argument_bytes is " +
                                               to_string(operands.arguments.size()) +
                                               ", but the plan takes " + to_string(needs.argument_bytes));
  }
  check_operands_are_apart(needs, operands);
}

}  // namespace anygemm::host
