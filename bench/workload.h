#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/job.h"
#include "bench/weights.h"

namespace anygemm::bench {

// A NaN in every floating-point type when it fills each byte.
inline constexpr uint8_t kPoisonByte = 0xff;
// Each routed product of a burst takes the next set of ids, or a few tokens would find their experts in the
// cache. It is prime, so that every set meets every copy of the weights.
inline constexpr uint64_t kIdSets = 61;
inline constexpr double kRoughErrorLimit = 2e-2;

struct Verdict {
  std::string fault;  // Empty for a right result.
  double error = 0;   // Relative RMS error against f64, over a fixed sample of the elements.
};

// The random operands of one case, made once for all sides, and the judge of their results.
class Workload {
 public:
  Workload(const Case& product, std::shared_ptr<const Weights> weights);

  [[nodiscard]] const Case& product() const { return product_; }
  [[nodiscard]] const host::Problem& problem() const { return problem_; }
  [[nodiscard]] const Weights& weights() const { return *weights_; }
  [[nodiscard]] std::span<const std::byte> b() const { return b_; }
  [[nodiscard]] std::span<const std::byte> ids() const {
    return ids_;
  }  // All the sets; empty without experts.

  // Where a side leaves its D, from the first set of ids, to be judged.
  [[nodiscard]] std::span<std::byte> result();
  // In host memory, with result() as D.
  [[nodiscard]] host::Operands operands();
  // `narrowing` is what the side may have done to the inputs.
  Verdict judge(host::Narrowing narrowing);
  // Asks only that every element is finite and the error is below kRoughErrorLimit.
  Verdict judge_roughly();

 private:
  struct Sample {
    uint64_t index = 0;
    long double value = 0;
  };

  void draw_samples();
  [[nodiscard]] double sampled_error();
  [[nodiscard]] double slack() const;
  // Whether each element of the result is within `slack`, and its own rounding, of that of `other`.
  [[nodiscard]] bool result_is_near(std::span<const std::byte> other, double slack) const;

  Case product_;
  host::Problem problem_;
  std::shared_ptr<const Weights> weights_;
  std::vector<std::byte> b_;
  std::vector<std::byte> ids_;
  std::vector<std::byte> result_;
  std::vector<std::byte> verified_;  // The first result that passed the reference's check.
  std::vector<Sample> samples_;
  double typical_size_ = 0;  // The root of the samples' mean square.
};

}  // namespace anygemm::bench
