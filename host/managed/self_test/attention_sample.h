// The operands of attention's self-test, side by side in one range of bytes, and the check of its result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/ops/attention/problem.h"

namespace anygemm::host {

class AttentionSample {
 public:
  // The mask has hidden, clear and mixed steps of `step` keys. However long it is, few keys are seen.
  AttentionSample(const Attention& attention, uint32_t step);

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  // The output comes last, and starts as NaNs.
  [[nodiscard]] uint64_t output_offset() const { return places_[Operand::d].address; }
  [[nodiscard]] Operands operands_at(uint64_t address) const;

  // What is wrong with the bytes from output_offset() on, or an empty string.
  [[nodiscard]] std::string fault_in(std::span<const std::byte> output) const;

 private:
  std::span<std::byte> append(Operand operand);

  Attention attention_;
  Operands places_;  // Their addresses are offsets.
  std::vector<std::byte> bytes_;
};

}  // namespace anygemm::host
