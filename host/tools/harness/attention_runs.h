#pragma once

#include <cstdint>
#include <span>

#include "host/tools/harness/attention_case.h"

// Runs test cases of attention on a device.
namespace anygemm::host::cases {

// A case's operands on a device, and a workspace that starts as NaNs and has guards.
class ResidentAttention {
 public:
  ResidentAttention(Device& device, const AttentionCase& test_case, const Plan& plan);

  [[nodiscard]] const Operands& operands() const { return operands_; }
  // Waits for the work that was submitted.
  [[nodiscard]] Output output() const;

 private:
  Device& device_;
  std::string kernel_;
  std::array<Buffer, kOperandCount> buffers_;
  Buffer workspace_;
  Operands operands_;
};

Output run_guarded(Device& device, const AttentionCase& test_case, const PlanOptions& options = {});

// As in far_apart.h, strides past 2^32 are shown on operands whose two halves lie in buffers that are far
// apart. This is the stride that leads from one half to the other.
using SplitAxis = uint64_t TensorDesc::*;

// Gives each tensor two entries on the axis, which is then its outermost. It has a mask.
Attention in_halves(Attention attention, SplitAxis axis);
// One of those, with at least `distance` bytes from each first half to the second.
Attention spread_apart(Attention attention, SplitAxis axis, uint64_t distance);
// Runs a case of one of those with its halves in the two buffers of far_apart_buffers().
Output run_far_apart(Device& device, const AttentionCase& test_case, SplitAxis axis,
                     std::span<const Buffer> buffers, const PlanOptions& options);

}  // namespace anygemm::host::cases
