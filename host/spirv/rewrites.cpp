#include "host/spirv/rewrites.h"

#include "host/spirv/instructions.h"

namespace anygemm::spirv {

void keep_loops_rolled(std::span<uint32_t> module) {
  constexpr size_t kControlOperand = 2;
  constexpr uint32_t kUnroll = 1;
  constexpr uint32_t kDontUnroll = 2;
  for (const Instruction& instruction : instructions_of(module)) {
    if (instruction.op() != Op::loop_merge || instruction[kControlOperand] != kUnroll) continue;
    module[static_cast<size_t>(instruction.operands().data() - module.data()) + kControlOperand] =
        kDontUnroll;
  }
}

std::vector<uint32_t> without_float_control(std::span<const uint32_t> module, FloatControl control) {
  std::vector<uint32_t> kept(module.begin(), module.begin() + kHeaderWords);
  for (const Instruction& instruction : instructions_of(module)) {
    if (instruction.op() == Op::capability && instruction[0] == control.capability) continue;
    if (instruction.op() == Op::execution_mode && instruction[1] == control.mode) continue;
    kept.insert(kept.end(), instruction.words.begin(), instruction.words.end());
  }
  return kept;
}

}  // namespace anygemm::spirv
