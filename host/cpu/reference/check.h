// Checks a device's result against the reference, element by element or by random checksums.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

enum class Coverage {
  automatic,  // full up to about a billion multiplications, screened beyond.
  full,       // Every element is compared with the reference.
  // Every element enters a random checksum, at about a hundredth of the cost. Tiles whose checksums are off
  // by more than rounding usually explains, and a sample of the others, are compared in full. So a right
  // result never fails. An activation defeats checksums, and gets the full check.
  screened,
};

struct CheckOptions {
  Coverage coverage = Coverage::automatic;
  // A and B are Data::exact, so no weight, product or sum rounds. The result must then equal the rounded
  // reference, unless the epilogue itself has to round or B may be rounded to 8 bits.
  bool exact_sums = false;
  uint64_t seed = 1;  // For the checksums and the sample.
};

struct CheckedElement {
  std::array<uint64_t, 2> batch{};
  uint64_t row = 0;
  uint64_t column = 0;
  double found = 0;
  double expected = 0;
  double bound = 0;           // On the error, the output's rounding included.
  double share_of_bound = 0;  // The error over the bound; infinite for a wrong NaN or infinity.
};

struct CheckResult {
  uint64_t elements = 0;
  uint64_t compared = 0;  // The figures below describe these elements. Checksums cover the rest of a GEMM.
  uint64_t failures = 0;
  CheckedElement worst;  // A failure, if there is one.
  double relative_rms_error = 0;

  [[nodiscard]] bool passed() const { return failures == 0; }
};

// Judges the result in D, under the bound that tolerance.h derives. A result of all zeros also fails if some
// sum is clearly not zero. All operands are host memory, and none is packed or written. C must hold what it
// held before the GEMM, so it cannot be D. Throws Error.
CheckResult check_gemm(const Problem& problem, const Operands& operands, const CheckOptions& options = {});

// One line for people.
std::string describe(const CheckResult& result);

}  // namespace anygemm::host
