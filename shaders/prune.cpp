#include "shaders/prune.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "shaders/spirv.h"

namespace anygemm::shaders {
namespace {

uint32_t first_word(Op op, size_t operands) {
  return static_cast<uint32_t>(operands + 1) << 16U | static_cast<uint32_t>(op);
}

// Inside a function, such an instruction has its type first and its own id second.
bool has_result(const Instruction& instruction) {
  const Op op = instruction.op();
  const bool is_control = op >= Op::loop_merge && op <= Op::unreachable;
  return instruction.operands().size() >= 2 && !is_control && op != Op::store && op != Op::copy_memory &&
         op != Op::control_barrier && op != Op::memory_barrier && op != Op::matrix_store;
}

// One function, less its dead blocks. glslang orders blocks so that each comes after all that can reach it,
// loops' back edges aside, and puts no phi in a loop's header; so one pass is enough.
class PrunedFunction {
 public:
  PrunedFunction(std::span<const Instruction> body, Values& values) : values_(values) {
    for (const Instruction& instruction : body) {
      if (instruction.op() == Op::label) start_block(instruction[0]);
      if (instruction.op() == Op::function_end || is_live_) keep(instruction);
    }
  }

  std::vector<uint32_t> words;
  std::vector<uint32_t> callees;
  std::vector<uint32_t> results;
  bool has_dots = false;

 private:
  // A dead block that live code still names stays, with nothing in it.
  void start_block(uint32_t label) {
    const auto edge = taken_.lower_bound({label, 0});
    is_live_ = block_ == 0 || (edge != taken_.end() && edge->first == label);
    block_ = label;
    const auto loop = header_of_continue_.find(label);
    const bool is_continue = loop != header_of_continue_.end();
    if (is_live_) live_.insert(label);
    if (is_live_ && is_continue && continued_header_ == 0) continued_header_ = loop->second;
    if (is_live_ || !named_.contains(label)) return;
    words.insert(words.end(), {first_word(Op::label, 1), label});
    if (is_continue) {
      words.insert(words.end(), {first_word(Op::branch, 1), loop->second});
    } else {
      words.push_back(first_word(Op::unreachable, 0));
    }
  }

  void keep(const Instruction& instruction) {
    if (has_result(instruction)) results.push_back(instruction[1]);
    if (instruction.op() == Op::phi) {
      keep_phi(instruction);
      return;
    }
    words.insert(words.end(), instruction.words.begin(), instruction.words.end());
    switch (instruction.op()) {
      case Op::function_call:
        callees.push_back(instruction[2]);
        break;
      case Op::signed_dot:
        has_dots = true;
        break;
      case Op::logical_and:
      case Op::logical_or:
      case Op::logical_not:
        values_.at(instruction[1]) = evaluate(instruction.op(), instruction.operands().subspan(2), values_);
        break;
      case Op::loop_merge:
        header_of_continue_[instruction[1]] = block_;
        named_.insert({instruction[0], instruction[1]});
        break;
      case Op::selection_merge:
        named_.insert(instruction[0]);
        break;
      case Op::branch:
        taken_.insert({instruction[0], block_});
        if (instruction[0] == continued_header_) continued_header_ = 0;
        break;
      case Op::branch_conditional:
        take_branches(instruction[0], instruction[1], instruction[2]);
        break;
      case Op::switch_branch:
        for (size_t target = 1; target < instruction.operands().size(); target += 2)
          taken_.insert({instruction[target], block_});
        break;
      default:
        break;
    }
  }

  // Every path through a loop's continue construct must reach its back edge, so none there is cut short.
  void take_branches(uint32_t condition, uint32_t if_true, uint32_t if_false) {
    named_.insert({if_true, if_false});
    if (if_true == continued_header_ || if_false == continued_header_) continued_header_ = 0;
    const bool takes_both = continued_header_ != 0;
    if (takes_both || values_.at(condition) != 0U) taken_.insert({if_true, block_});
    if (takes_both || values_.at(condition) != 1U) taken_.insert({if_false, block_});
  }

  // This is how && and || arrive, so a phi with one way in passes its value on.
  void keep_phi(const Instruction& phi) {
    std::vector<uint32_t> operands{phi[0], phi[1]};
    std::vector<uint32_t> arriving;
    for (size_t at = 2; at < phi.operands().size(); at += 2) {
      if (live_.contains(phi[at + 1])) operands.insert(operands.end(), {phi[at], phi[at + 1]});
      if (taken_.contains({block_, phi[at + 1]})) arriving.push_back(phi[at]);
    }
    if (arriving.size() == 1) values_.at(phi[1]) = values_.at(arriving[0]);
    words.push_back(first_word(Op::phi, operands.size()));
    words.insert(words.end(), operands.begin(), operands.end());
  }

  Values& values_;
  uint32_t block_ = 0;
  bool is_live_ = true;
  uint32_t continued_header_ = 0;  // Of the loop whose continue construct holds this block, if any.
  std::set<uint32_t> live_;
  std::set<uint32_t> named_;
  std::set<std::pair<uint32_t, uint32_t>> taken_;  // Edges that can be taken: to, then from.
  std::map<uint32_t, uint32_t> header_of_continue_;
};

// Whether a line of the preamble asks the device for something that the pruned module does not use.
bool is_needless(const Instruction& instruction, std::span<const uint32_t> constants, bool has_dots) {
  const auto is_off = [&](size_t constant) {
    return constant >= constants.size() || constants[constant] == 0;
  };
  constexpr uint32_t kSubnormalsCapability = 4464;
  constexpr uint32_t kSubnormalsMode = 4459;
  constexpr uint32_t kRoundingCapability = 4467;
  constexpr uint32_t kRoundingMode = 4462;
  constexpr uint32_t kPackedDotCapability = 6018;
  constexpr uint32_t kDotCapability = 6019;
  switch (instruction.op()) {
    case Op::capability:
      if (instruction[0] == kRoundingCapability) return is_off(kRoundingConstant);
      if (instruction[0] == kSubnormalsCapability) return is_off(kSubnormalsConstant);
      return !has_dots && (instruction[0] == kPackedDotCapability || instruction[0] == kDotCapability);
    case Op::execution_mode:
      return (instruction[1] == kRoundingMode && is_off(kRoundingConstant)) ||
             (instruction[1] == kSubnormalsMode && is_off(kSubnormalsConstant));
    case Op::extension:
      return !has_dots && std::string_view(reinterpret_cast<const char*>(instruction.operands().data())) ==
                              "SPV_KHR_integer_dot_product";
    default:
      return false;
  }
}

}  // namespace

std::vector<uint32_t> prune(std::span<const uint32_t> module, std::span<const uint32_t> constants) {
  const std::vector<Instruction> all = instructions_of(module);
  Values values = constant_values(module, constants);
  const auto has_op = [](Op op) {
    return [op](const Instruction& instruction) { return instruction.op() == op; };
  };
  const auto first_function = std::find_if(all.begin(), all.end(), has_op(Op::function));

  std::map<uint32_t, std::span<const Instruction>> bodies;
  std::vector<bool> is_gone(values.size());
  for (auto start = first_function; start != all.end();) {
    const auto end = std::find_if(start, all.end(), has_op(Op::function_end)) + 1;
    bodies[(*start)[1]] = {start, end};
    for (; start != end; ++start) {
      if (has_result(*start)) is_gone.at((*start)[1]) = true;
    }
  }

  std::vector<uint32_t> functions;
  bool has_dots = false;
  std::vector<uint32_t> pending{(*std::find_if(all.begin(), first_function, has_op(Op::entry_point)))[1]};
  while (!pending.empty()) {
    const auto body = bodies.extract(pending.back());
    pending.pop_back();
    if (body.empty()) continue;
    const PrunedFunction function(body.mapped(), values);
    functions.insert(functions.end(), function.words.begin(), function.words.end());
    pending.insert(pending.end(), function.callees.begin(), function.callees.end());
    for (const uint32_t id : function.results) is_gone.at(id) = false;
    has_dots = has_dots || function.has_dots;
  }

  std::vector<uint32_t> pruned(module.begin(), module.begin() + kHeaderWords);
  for (const Instruction& instruction : std::span(all.begin(), first_function)) {
    if (instruction.op() == Op::decorate && is_gone.at(instruction[0])) continue;
    if (is_needless(instruction, constants, has_dots)) continue;
    pruned.insert(pruned.end(), instruction.words.begin(), instruction.words.end());
  }
  pruned.insert(pruned.end(), functions.begin(), functions.end());
  return pruned;
}

void keep_loops_rolled(std::span<uint32_t> module) {
  constexpr size_t kControlWord = 3;
  constexpr uint32_t kUnroll = 1;
  constexpr uint32_t kDontUnroll = 2;
  for (const Instruction& instruction : instructions_of(module)) {
    if (instruction.op() != Op::loop_merge) continue;
    uint32_t& control = module[static_cast<size_t>(instruction.words.data() - module.data()) + kControlWord];
    if (control == kUnroll) control = kDontUnroll;
  }
}

}  // namespace anygemm::shaders
