#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "host/plan/plan.h"
#include "host/runtime/buffer.h"
#include "tests/support/case.h"

namespace anygemm::test {

// A case's operands on the test device, where they can be packed before the product runs.
class ResidentCase {
 public:
  explicit ResidentCase(const Case& test_case);

  // Replaces A or B by its packed form, which lies between guards of NaN. Returns the packed size.
  uint64_t pack(host::Operand operand);
  // Whether unpacking over poison gives back every byte of the operand and of its scales, and no other.
  [[nodiscard]] bool unpacks_to_same_bytes(host::Operand operand) const;

  [[nodiscard]] const host::Problem& problem() const { return problem_; }
  [[nodiscard]] const host::Operands& operands() const { return operands_; }

  void run(const host::PlanOptions& options = {}) const;
  // All of D's bytes, guards included.
  [[nodiscard]] std::vector<std::byte> output() const;
  // Fails the running test unless every element is right and nothing else was written.
  void check_output() const;

 private:
  const Case& case_;
  host::Problem problem_;
  host::Operands operands_;
  std::array<host::Buffer, host::kOperandCount> plain_;
  std::array<host::Buffer, 2> packed_;
};

}  // namespace anygemm::test
