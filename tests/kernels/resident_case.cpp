#include "tests/kernels/resident_case.h"

#include <catch2/catch_test_macros.hpp>

#include "tests/support/device.h"

namespace anygemm::test {

ResidentCase::ResidentCase(const Case& test_case) : host::cases::ResidentCase(device(), test_case) {}

uint64_t ResidentCase::pack(host::Operand operand) {
  const uint64_t bytes = host::cases::ResidentCase::pack(operand);
  CHECK(stray_write().empty());
  return bytes;
}

void ResidentCase::check_output() const {
  const Verdict verdict = source().verdict(output());
  INFO(verdict.message);
  CHECK(verdict.passed);
}

}  // namespace anygemm::test
