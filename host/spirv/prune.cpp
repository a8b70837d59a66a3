#include "host/spirv/prune.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "host/spirv/instructions.h"

namespace anygemm::spirv {
namespace {

// Inside a function, such an instruction has its type first and its own id second.
bool has_result(const Instruction& instruction) {
  const Op op = instruction.op();
  const bool is_control = op >= Op::loop_merge && op <= Op::unreachable;
  return instruction.operands().size() >= 2 && !is_control && op != Op::store && op != Op::copy_memory &&
         op != Op::control_barrier && op != Op::memory_barrier && op != Op::matrix_store &&
         op != Op::atomic_store && op != Op::line;
}

// One function, less its dead blocks. Each block comes after all that can reach it, loops' back edges aside,
// so one pass is enough.
class PrunedFunction {
 public:
  PrunedFunction(std::span<const Instruction> body, Values& values) : values_(values) {
    for (const Instruction& instruction : body) {
      if (instruction.op() == Op::label) start_block(instruction[0]);
      if (instruction.op() == Op::function_end || is_live_) keep(instruction);
    }
    mend_back_edges();
  }

  std::vector<uint32_t> words;
  std::vector<uint32_t> callees;
  std::vector<uint32_t> results;
  bool has_dots = false;

 private:
  // A phi's pair of operands for a loop's back edge.
  struct BackEdge {
    size_t position;  // In `words`.
    uint32_t phi;
    uint32_t header;
  };

  // A dead block that live code still names stays, with nothing in it.
  void start_block(uint32_t label) {
    const auto edge = taken_.lower_bound({label, 0});
    is_live_ = block_ == 0 || (edge != taken_.end() && edge->first == label);
    block_ = label;
    passed_.insert(label);
    const auto loop = header_of_continue_.find(label);
    const bool is_continue = loop != header_of_continue_.end();
    if (is_live_) live_.insert(label);
    if (is_live_ && is_continue && continued_header_ == 0) continued_header_ = loop->second;
    if (is_live_ || named_.contains(label)) results.push_back(label);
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
    has_dots = has_dots || (instruction.op() >= Op::signed_dot && instruction.op() <= Op::last_dot);
    if (instruction.op() == Op::phi) {
      keep_phi(instruction);
      return;
    }
    words.insert(words.end(), instruction.words.begin(), instruction.words.end());
    switch (instruction.op()) {
      case Op::function_call:
        callees.push_back(instruction[2]);
        break;
      case Op::logical_and:
      case Op::logical_or:
      case Op::logical_not:
        values_.at(instruction[1]) = evaluate(instruction.op(), instruction.operands(2), values_);
        break;
      case Op::loop_merge:
        header_of_continue_[instruction[1]] = block_;
        continue_of_header_[block_] = instruction[1];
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
        for (const uint32_t target : branch_targets(instruction)) taken_.insert({target, block_});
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
    bool is_in_loop = false;
    for (size_t at = 2; at < phi.operands().size(); at += 2) {
      const uint32_t from = phi[at + 1];
      const bool is_back_edge = from == block_ || !passed_.contains(from);
      if (is_back_edge) back_edges_.push_back({words.size() + 1 + operands.size(), phi[1], block_});
      if (is_back_edge || live_.contains(from)) operands.insert(operands.end(), {phi[at], from});
      if (taken_.contains({block_, from})) arriving.push_back(phi[at]);
      is_in_loop = is_in_loop || is_back_edge;
    }
    if (arriving.size() == 1 && !is_in_loop) values_.at(phi[1]) = values_.at(arriving[0]);
    words.push_back(first_word(Op::phi, operands.size()));
    words.insert(words.end(), operands.begin(), operands.end());
  }

  // Where a loop never repeats, its back edge now comes from an empty block, and brings the phi's own value.
  void mend_back_edges() {
    for (const BackEdge& edge : back_edges_) {
      if (live_.contains(words.at(edge.position + 1))) continue;
      words.at(edge.position) = edge.phi;
      words.at(edge.position + 1) = continue_of_header_.at(edge.header);
    }
  }

  Values& values_;
  uint32_t block_ = 0;
  bool is_live_ = true;
  uint32_t continued_header_ = 0;  // Of the loop whose continue construct holds this block, if any.
  std::set<uint32_t> passed_;
  std::set<uint32_t> live_;
  std::set<uint32_t> named_;
  std::set<std::pair<uint32_t, uint32_t>> taken_;  // Edges that can be taken: to, then from.
  std::map<uint32_t, uint32_t> header_of_continue_;
  std::map<uint32_t, uint32_t> continue_of_header_;
  std::vector<BackEdge> back_edges_;
};

bool asks_for_dot_products(const Instruction& instruction) {
  constexpr uint32_t kFirstDotCapability = 6016;
  constexpr uint32_t kLastDotCapability = 6019;
  if (instruction.op() == Op::extension) return instruction.text(0) == "SPV_KHR_integer_dot_product";
  return instruction.op() == Op::capability && instruction[0] >= kFirstDotCapability &&
         instruction[0] <= kLastDotCapability;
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
      if (start->op() == Op::label) is_gone.at((*start)[0]) = true;
    }
    // A module with debug information has an OpLine between its functions.
    start = std::find_if(start, all.end(), has_op(Op::function));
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
    const bool annotates = instruction.op() == Op::decorate || instruction.op() == Op::name;
    if (annotates && is_gone.at(instruction[0])) continue;
    if (!has_dots && asks_for_dot_products(instruction)) continue;
    pruned.insert(pruned.end(), instruction.words.begin(), instruction.words.end());
  }
  pruned.insert(pruned.end(), functions.begin(), functions.end());
  return pruned;
}

}  // namespace anygemm::spirv
