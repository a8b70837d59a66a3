// A program is a lowered graph: one list of commands, each of which is a plan and its operands.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/ggml/graph/plan_cache.h"

namespace anygemm::plugin {

struct Command {
  std::shared_ptr<CachedPlan> plan;
  anygemm_operands operands;  // Its `arguments` is pointed at the next field as the command is recorded.
  std::array<std::byte, ANYGEMM_MAX_ARGUMENT_BYTES> arguments{};
  uint32_t level = 0;  // The commands of a level are independent, and have no barrier between them.
  std::string label;   // The nodes that it computes. Empty unless a trace is being written.
};

// It can be recorded any number of times.
struct Program {
  std::vector<Command> commands;
  std::vector<std::shared_ptr<const Buffer>> scratch;
  bool is_prompt = false;  // It is bound by arithmetic and not by memory, and its pace is learnt apart.
};

}  // namespace anygemm::plugin
