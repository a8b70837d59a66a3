// Each value is flushed by a call to a function that is added for its type, so no block has to be split.

#include "tests/flush/rewrite.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

#include "host/spirv/instructions.h"
#include "host/spirv/rewrites.h"
#include "tests/flush/opcodes.h"

namespace anygemm::test::flush {
namespace {

using spirv::Instruction;
using spirv::kIdBoundWord;
using Id = uint32_t;
using Words = std::vector<uint32_t>;

constexpr uint32_t kLeastNormal = 0x0400;
constexpr uint32_t kSign = 0x8000;
constexpr uint32_t kExponent = 0x7c00;

Words operands_of(const Instruction& instruction) {
  return {instruction.operands().begin(), instruction.operands().end()};
}

void emit(Words& section, Op op, const Words& operands) {
  section.push_back((static_cast<uint32_t>(operands.size() + 1) << 16U) | static_cast<uint32_t>(op));
  section.insert(section.end(), operands.begin(), operands.end());
}

// f16, or a vector or a cooperative matrix of it.
struct HalfType {
  Id element = 0;
  uint32_t components = 1;
  bool is_matrix = false;
};

class Rewriter {
 public:
  Rewriter(std::span<const uint32_t> module, Mode mode)
      : module_(module), mode_(mode), next_id_(module[kIdBoundWord]) {}

  Words rewritten() {
    const std::vector<Instruction> all = spirv::instructions_of(module_);
    const auto first_function = std::ranges::find(all, Op::function, &Instruction::op);
    const std::span<const Instruction> preamble(all.begin(), first_function);
    for (const Instruction& instruction : preamble) read_declaration(instruction);
    for (const Instruction& instruction : std::span(first_function, all.end())) rewrite(instruction);

    Words result(module_.begin(), module_.begin() + spirv::kHeaderWords);
    result[kIdBoundWord] = next_id_;
    // A module may convert stored f16 values without it.
    if (!flush_functions_.empty()) emit(result, Op::capability, {kFloat16Capability});
    for (const Instruction& instruction : preamble) {
      Words operands = operands_of(instruction);
      if (instruction.op() == Op::decorate && unflushed_.contains(operands[0])) {
        operands[0] = unflushed_.at(operands[0]);
      }
      emit(result, instruction.op(), operands);
    }
    for (const Words* section : {&declarations_, &code_, &added_functions_}) {
      result.insert(result.end(), section->begin(), section->end());
    }
    return result;
  }

 private:
  void read_declaration(const Instruction& instruction) {
    const Op op = instruction.op();
    const Words operands = operands_of(instruction);
    if (op == Op::import_extended && instruction.text(1) == spirv::kStandardInstructions)
      glsl_set_ = operands[0];
    if (op == kOpTypeBool || op == Op::type_int || op == Op::type_vector || op == kOpTypeFunction) {
      declared_[{op, Words(operands.begin() + 1, operands.end())}] = operands[0];
    }
    // bf16 has a third operand, its encoding.
    if (op == Op::type_float && operands.size() == 2 && operands[1] == 16) {
      half_types_[operands[0]] = {.element = operands[0]};
    } else if (op == Op::type_vector && half_types_.contains(operands[1])) {
      half_types_[operands[0]] = {.element = operands[1], .components = operands[2]};
    } else if (op == kOpTypeMatrix && half_types_.contains(operands[1])) {
      half_types_[operands[0]] = {.element = operands[1], .is_matrix = true};
    } else {
      note_result(operands);
    }
  }

  void note_result(const Words& operands) {
    if (operands.size() >= 2 && half_types_.contains(operands[0])) half_values_[operands[1]] = operands[0];
  }

  void rewrite(const Instruction& instruction) {
    const Op op = instruction.op();
    Words operands = operands_of(instruction);
    const bool is_extended = op == Op::extended;
    const uint32_t glsl_code = is_extended && operands[2] == glsl_set_ ? operands[3] : 0;
    if (glsl_code == kUnpackHalf2x16) {
      operands[4] = flushed_pair(operands[4]);
      emit(code_, op, operands);
      return;
    }
    if (glsl_code == kPackHalf2x16) {
      const Id result = set_result_aside(operands);
      emit(code_, op, operands);
      emit(code_, kOpCopy, {operands[0], result, flushed_pair(operands[1])});
      return;
    }

    note_result(operands);
    const Effect effect = is_extended ? effect_of_extended(glsl_code) : effect_of(op);
    const bool gives_half = !operands.empty() && half_types_.contains(operands[0]);
    const auto inputs = std::span(operands).subspan(std::min<size_t>(is_extended ? 4 : 2, operands.size()));
    const auto is_half = [&](Id id) { return half_values_.contains(id); };
    if (effect == Effect::unknown && (gives_half || std::ranges::any_of(inputs, is_half))) {
      throw std::runtime_error("it is not known whether this f16 instruction flushes: opcode " +
                               std::to_string(static_cast<uint32_t>(op)) +
                               (is_extended ? ", number " + std::to_string(operands[3]) : ""));
    }
    if (effect != Effect::flushes || (op == kOpMatrixMultiplyAdd && mode_ == Mode::by_default)) {
      emit(code_, op, operands);
      return;
    }
    // A matrix multiply-add's three matrices may be followed by a literal.
    for (Id& input : op == kOpMatrixMultiplyAdd ? inputs.first(3) : inputs) {
      if (!is_half(input)) continue;
      const Id type = half_values_.at(input);
      input = compute(code_, Op::function_call, type, {flush_function(type), input});
    }
    const Id result = gives_half ? set_result_aside(operands) : 0;
    emit(code_, op, operands);
    if (gives_half)
      emit(code_, Op::function_call, {operands[0], result, flush_function(operands[0]), operands[1]});
  }

  // Gives an instruction a new result id, and returns the old one for the flushed value to take.
  Id set_result_aside(Words& operands) {
    const Id result = std::exchange(operands[1], next_id_++);
    unflushed_[result] = operands[1];
    return result;
  }

  // Flushes both f16 values in a word.
  Id flushed_pair(Id word) {
    const Id unsigned_type = word_type();
    for (const uint32_t shift : {0U, 16U}) {
      const Id exponent =
          compute(code_, Op::bitwise_and, unsigned_type, {word, constant(unsigned_type, kExponent << shift)});
      const Id is_tiny = compute(code_, Op::equal, bool_type(1), {exponent, constant(unsigned_type, 0)});
      const Id mask =
          compute(code_, Op::select, unsigned_type,
                  {is_tiny, constant(unsigned_type, ~((kSign - 1) << shift)), constant(unsigned_type, ~0U)});
      word = compute(code_, Op::bitwise_and, unsigned_type, {word, mask});
    }
    return word;
  }

  Id flush_function(Id type) {
    if (flush_functions_.contains(type)) return flush_functions_.at(type);
    Words& body = added_functions_;
    const Id function = compute(body, Op::function, type, {0, declare(kOpTypeFunction, {type, type})});
    const Id value = compute(body, kOpParameter, type, {});
    const Id entry = next_id_++;
    emit(body, Op::label, {entry});
    const Id flushed =
        half_types_.at(type).is_matrix ? flushed_matrix(type, value, entry) : flushed_vector(type, value);
    emit(body, kOpReturnValue, {flushed});
    emit(body, Op::function_end, {});
    return flush_functions_[type] = function;
  }

  // It takes a scalar too. Multiplying by zero keeps the sign.
  Id flushed_vector(Id type, Id value) {
    Words& body = added_functions_;
    const Id truth = bool_type(half_types_.at(type).components);
    const Id below = compute(body, kOpLessFloats, truth, {value, splat(type, kLeastNormal)});
    const Id above = compute(body, kOpGreaterFloats, truth, {value, splat(type, kSign | kLeastNormal)});
    const Id is_tiny = compute(body, Op::logical_and, truth, {below, above});
    const Id zero = compute(body, kOpMultiplyFloats, type, {value, splat(type, 0)});
    return compute(body, Op::select, type, {is_tiny, zero, value});
  }

  Id flushed_matrix(Id type, Id value, Id entry) {
    Words& body = added_functions_;
    const Id element_type = half_types_.at(type).element;
    const Id index_type = word_type();
    const Id matrix =
        compute(body, Op::variable, declare(Op::type_pointer, {kFunctionStorage, type}), {kFunctionStorage});
    emit(body, Op::store, {matrix, value});
    const Id length = compute(body, kOpMatrixLength, index_type, {type});
    const Id header = next_id_++;
    const Id step = next_id_++;
    const Id done = next_id_++;
    const Id next_index = next_id_++;
    emit(body, Op::branch, {header});

    emit(body, Op::label, {header});
    const Id index = compute(body, Op::phi, index_type, {constant(index_type, 0), entry, next_index, step});
    const Id has_more = compute(body, Op::less, bool_type(1), {index, length});
    emit(body, Op::loop_merge, {done, step, kUnrollLoop});
    emit(body, Op::branch_conditional, {has_more, step, done});

    emit(body, Op::label, {step});
    const Id element = compute(body, kOpAccessChain,
                               declare(Op::type_pointer, {kFunctionStorage, element_type}), {matrix, index});
    const Id loaded = compute(body, kOpLoad, element_type, {element});
    emit(body, Op::store, {element, flushed_vector(element_type, loaded)});
    emit(body, Op::add, {index_type, next_index, index, constant(index_type, 1)});
    emit(body, Op::branch, {header});

    emit(body, Op::label, {done});
    return compute(body, kOpLoad, type, {matrix});
  }

  Id compute(Words& section, Op op, Id type, Words operands) {
    const Id result = next_id_++;
    operands.insert(operands.begin(), {type, result});
    emit(section, op, operands);
    return result;
  }

  // SPIR-V forbids declaring a type twice.
  Id declare(Op op, Words operands) {
    const auto [place, is_new] = declared_.try_emplace({op, operands}, next_id_);
    if (is_new) {
      const bool has_type = op == Op::constant || op == kOpConstantComposite;
      operands.insert(operands.begin() + (has_type ? 1 : 0), next_id_++);
      emit(declarations_, op, operands);
    }
    return place->second;
  }

  Id word_type() { return declare(Op::type_int, {32, 0}); }
  Id constant(Id type, uint32_t bits) { return declare(Op::constant, {type, bits}); }

  Id bool_type(uint32_t components) {
    const Id scalar = declare(kOpTypeBool, {});
    return components == 1 ? scalar : declare(Op::type_vector, {scalar, components});
  }

  Id splat(Id type, uint32_t bits) {
    const HalfType& half = half_types_.at(type);
    const Id scalar = constant(half.element, bits);
    Words operands(half.components + 1, scalar);
    operands[0] = type;
    return half.components == 1 ? scalar : declare(kOpConstantComposite, operands);
  }

  std::span<const uint32_t> module_;
  Mode mode_;
  Id next_id_;
  Id glsl_set_ = 0;
  std::map<std::pair<Op, Words>, Id> declared_;
  std::map<Id, HalfType> half_types_;
  std::map<Id, Id> half_values_;      // Their types.
  std::map<Id, Id> flush_functions_;  // By type.
  std::map<Id, Id> unflushed_;        // Where the decorations of a flushed result belong.
  Words declarations_;
  Words code_;
  Words added_functions_;
};

bool preserves_f16_subnormals(const Instruction& instruction) {
  return instruction.op() == Op::execution_mode && instruction[1] == spirv::kDenormPreserve.mode &&
         instruction[2] == 16;
}

}  // namespace

std::vector<uint32_t> with_f16_subnormals_flushed(std::span<const uint32_t> module, Mode mode) {
  if (std::ranges::none_of(spirv::instructions_of(module), preserves_f16_subnormals)) {
    return Rewriter(module, mode).rewritten();
  }
  if (mode == Mode::always) {
    throw std::runtime_error(
        "a module declares DenormPreserve for 16 bits, which this device does not offer");
  }
  // lavapipe keeps subnormals unasked, and may not be asked.
  return spirv::without_float_control(module, spirv::kDenormPreserve);
}

}  // namespace anygemm::test::flush
