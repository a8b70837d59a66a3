#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "host/managed/device.h"
#include "host/plan/plan.h"
#include "host/tools/harness/case.h"

// Runs a test case on a device.
namespace anygemm::host::cases {

// What a GEMM left on the device. It can be judged without the device.
struct Output {
  std::vector<std::byte> bytes;  // All of D's, guards included.
  std::string kernel;
  std::string stray_write;  // The buffer whose guards were written, if any.

  [[nodiscard]] Verdict verdict(const Case& test_case) const;
};

// A case's operands on a device, where they can be packed before the GEMM runs.
class ResidentCase {
 public:
  ResidentCase(Device& device, const Case& test_case);

  // Replaces A or B by its packed form, which lies between guards of NaN. Returns the packed size.
  uint64_t pack(Operand operand);
  // The packed operand whose guards were written, if any.
  [[nodiscard]] const std::string& stray_write() const { return stray_write_; }
  // Whether unpacking over poison gives back every byte of the operand and of its scales, and no other.
  [[nodiscard]] bool unpacks_to_same_bytes(Operand operand) const;

  [[nodiscard]] const Case& source() const { return case_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Operands& operands() const { return operands_; }

  // In the device's own workspace.
  void run(const PlanOptions& options = {}) const;
  // In a workspace that starts as NaNs and has guards.
  [[nodiscard]] Output run_guarded(const PlanOptions& options = {}) const;
  // All of D's bytes, guards included.
  [[nodiscard]] std::vector<std::byte> output() const;

 private:
  [[nodiscard]] std::vector<std::byte> contents(const Buffer& buffer) const;

  Device& device_;
  const Case& case_;
  Problem problem_;
  Operands operands_;
  std::array<Buffer, kOperandCount> plain_;
  std::array<Buffer, 2> packed_;
  std::string stray_write_;
};

}  // namespace anygemm::host::cases
