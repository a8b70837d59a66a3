// A case whose operands stay on the test device, so that they can be packed and run many times.
#pragma once

#include "host/tools/harness/resident_case.h"
#include "tests/support/case.h"

namespace anygemm::test {

class ResidentCase : public host::cases::ResidentCase {
 public:
  explicit ResidentCase(const Case& test_case);

  // Also fails the running test if anything outside the packed operand was written.
  uint64_t pack(host::Operand operand);  // NOLINT(bugprone-derived-method-shadowing-base-method)
  // Fails the running test unless every element is right and nothing else was written.
  void check_output() const;
};

}  // namespace anygemm::test
