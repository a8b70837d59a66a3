// A program is a lowered graph: one list of commands, each of which is a plan and its operands.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/ggml/graph/plan_cache.h"
#include "backend/ggml/graph/tensors.h"

namespace anygemm::plugin {

struct Command {
  std::shared_ptr<CachedPlan> plan;
  std::vector<anygemm_operands> groups;  // One, but for a fusion.
  std::array<std::byte, ANYGEMM_MAX_ARGUMENT_BYTES> arguments{};
  std::vector<Range> reads, writes;
  uint32_t level = 0;  // The commands of a level are independent, and have no barrier between them.
  const ggml_tensor* node = nullptr;  // The first that it computes.
  std::string label;                  // All of those. Empty unless a trace is being written.

  [[nodiscard]] bool is_masked() const { return groups.front().mask.bytes != 0; }
  // The operands as they are recorded.
  void fill(std::vector<anygemm_operands>& operands) const {
    operands = groups;
    operands.front().arguments = arguments.data();
  }
};

// It can be recorded any number of times.
struct Program {
  std::vector<Command> commands;  // In the order of their nodes.
  std::vector<uint32_t> order;    // Their numbers, by level.
  std::vector<std::shared_ptr<const Buffer>> scratch;
  bool is_prompt = false;  // It is bound by arithmetic and not by memory, and its pace is learnt apart.
};

}  // namespace anygemm::plugin
