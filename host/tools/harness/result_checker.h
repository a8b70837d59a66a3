#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/tools/harness/host_inputs.h"

// Checks many results of one workload, from different kernels or libraries, and measures the error of each.
namespace anygemm::host::harness {

struct Assessment {
  std::string fault;  // Empty for a right result.
  double error = 0;   // Relative RMS error against f64, over a fixed sample of the elements.
};

class ResultChecker {
 public:
  // Coverage::screened may leave elements out, so it also asks that all are finite.
  explicit ResultChecker(HostInputs inputs, Coverage coverage = Coverage::automatic)
      : inputs_(std::move(inputs)), coverage_(coverage) {}

  // Where to leave a result, computed from the first set of ids, that is to be checked.
  [[nodiscard]] std::span<std::byte> result();
  // `narrowing` is what may have been done to the inputs.
  Assessment check(Narrowing narrowing);
  // Asks only that every element is finite and that the error is below the limit.
  Assessment check_roughly(double error_limit);

 private:
  [[nodiscard]] double sampled_error();
  // Whether each element of the result is within `slack`, and its own rounding, of that of `other`.
  [[nodiscard]] bool result_is_near(std::span<const std::byte> other, double slack) const;
  // Only a finite number is near itself.
  [[nodiscard]] bool result_is_finite() const { return result_is_near(result_, 0); }

  HostInputs inputs_;
  Coverage coverage_;
  std::vector<std::byte> result_;
  std::vector<std::byte> verified_;  // The first result that passed under the workload's own narrowing.
  std::vector<ReferenceElement> sample_;
  double typical_size_ = 0;  // The root of the sample's mean square.
};

}  // namespace anygemm::host::harness
