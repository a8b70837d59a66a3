#include "host/spirv/word_pairs.h"

#include <initializer_list>
#include <set>
#include <unordered_set>

#include "host/spirv/instructions.h"

namespace anygemm::spirv {
namespace {

using Id = uint32_t;

// Of GLSL.std.450.
constexpr uint32_t kPackDouble2x32 = 59;
constexpr uint32_t kUnpackDouble2x32 = 65;

class Rewriter {
 public:
  explicit Rewriter(std::span<const uint32_t> module)
      : words_(module.begin(), module.begin() + kHeaderWords), next_id_(module[kIdBoundWord]) {
    append(Op::capability, {kInt64Capability});
    for (const Instruction& instruction : instructions_of(module)) rewrite(instruction);
    words_[kIdBoundWord] = next_id_;
  }

  std::vector<uint32_t> take() && { return std::move(words_); }

 private:
  void rewrite(const Instruction& instruction) {
    const Op op = instruction.op();
    const bool is_standard = op == Op::extended && instruction[2] == standard_set_;
    if (op == Op::bitcast && pointers_.contains(instruction[0]) && pairs_.contains(instruction[2])) {
      append(Op::convert_to_pointer, {instruction[0], instruction[1], joined(instruction[2])});
    } else if (is_standard && instruction[3] == kPackDouble2x32 && pairs_.contains(instruction[4])) {
      append(Op::bitcast, {instruction[0], instruction[1], joined(instruction[4])});
    } else if (is_standard && instruction[3] == kUnpackDouble2x32 && instruction[0] == pair_) {
      const Id wide = emit(Op::bitcast, wide_, instruction[4]);
      append(Op::construct, {instruction[0], instruction[1], narrowed(wide), high_word(wide)});
    } else if (op == Op::add_with_carry && scalars_.contains(instruction[2])) {
      const Id left = widened(instruction[2]);
      const Id wide = emit(Op::add, wide_, left, widened(instruction[3]));
      append(Op::construct, {instruction[0], instruction[1], narrowed(wide), high_word(wide)});
    } else {
      words_.insert(words_.end(), instruction.words.begin(), instruction.words.end());
    }
    // Only an instruction with a result has a type as its first operand.
    if (narrow_ != 0 && instruction.operands().size() >= 2) {
      if (instruction[0] == narrow_) scalars_.insert(instruction[1]);
      if (instruction[0] == pair_) pairs_.insert(instruction[1]);
    }
    if (op == Op::import_extended && instruction.text(1) == kStandardInstructions)
      standard_set_ = instruction[0];
    if (op == Op::type_vector && instruction[1] == narrow_ && instruction[2] == 2) pair_ = instruction[0];
    if (op == Op::type_pointer) pointers_.insert(instruction[0]);
    if (op == Op::type_int && instruction[1] == 32 && instruction[2] == 0) {
      narrow_ = instruction[0];
      wide_ = next_id_++;
      append(Op::type_int, {wide_, 64, 0});
      one_in_each_word_ = emit(Op::constant, wide_, 1, 1);
      one_ = emit(Op::constant, narrow_, 1);
      thirty_one_ = emit(Op::constant, narrow_, 31);
      sixty_three_ = emit(Op::constant, narrow_, 63);
    }
  }

  Id widened(Id word) { return emit(Op::convert_unsigned, wide_, word); }
  Id narrowed(Id wide) { return emit(Op::convert_unsigned, narrow_, wide); }

  // The next two take detours, since the driver's optimiser would turn the plain ways back into a join or a
  // split.
  Id joined(Id pair) {
    const Id low = widened(emit(Op::extract, narrow_, pair, 0));
    const Id high = widened(emit(Op::extract, narrow_, pair, 1));
    const Id high_twice = emit(Op::multiply, wide_, high, one_in_each_word_);
    return emit(Op::bitwise_xor, wide_, high_twice, emit(Op::bitwise_xor, wide_, high, low));
  }

  Id high_word(Id wide) {
    const Id doubled = narrowed(emit(Op::shift_right, wide_, wide, thirty_one_));
    const Id rest = emit(Op::shift_right, narrow_, doubled, one_);
    const Id top = narrowed(emit(Op::shift_right, wide_, wide, sixty_three_));
    return emit(Op::bitwise_or, narrow_, rest, emit(Op::shift_left, narrow_, top, thirty_one_));
  }

  template <typename... Operands>
  Id emit(Op op, Id type, Operands... operands) {
    const Id id = next_id_++;
    append(op, {type, id, static_cast<uint32_t>(operands)...});
    return id;
  }

  void append(Op op, std::initializer_list<uint32_t> operands) {
    words_.push_back(first_word(op, operands.size()));
    words_.insert(words_.end(), operands);
  }

  std::vector<uint32_t> words_;
  Id next_id_;
  Id narrow_ = 0;
  Id pair_ = 0;
  Id wide_ = 0;
  Id standard_set_ = 0;
  Id one_in_each_word_ = 0;
  Id one_ = 0;
  Id thirty_one_ = 0;
  Id sixty_three_ = 0;
  std::set<Id> pointers_;           // Types.
  std::unordered_set<Id> scalars_;  // These two hold values, of the types uint and uvec2.
  std::unordered_set<Id> pairs_;
};

}  // namespace

std::vector<uint32_t> with_word_pairs_added(std::span<const uint32_t> module) {
  for (const Instruction& instruction : instructions_of(module)) {
    if (instruction.op() == Op::capability && instruction[0] == kInt64Capability)
      return {module.begin(), module.end()};
  }
  return Rewriter(module).take();
}

}  // namespace anygemm::spirv
