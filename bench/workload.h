#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bench/job.h"
#include "bench/weights.h"
#include "host/tools/harness/device_work.h"

// The inputs of one case, made once for all sides, and the judge of their results.
namespace anygemm::bench {

using host::harness::kPoisonByte;
inline constexpr uint64_t kIdSets = 61;
inline constexpr double kRoughErrorLimit = 2e-2;

struct Verdict {
  std::string fault;  // Empty for a right result.
  double error = 0;   // Relative RMS error against f64, over a fixed sample of the elements.
};

class Workload {
 public:
  Workload(const Case& product, std::shared_ptr<const Weights> weights);

  [[nodiscard]] const Case& product() const { return product_; }
  [[nodiscard]] const host::Problem& problem() const { return problem_; }
  [[nodiscard]] const Weights& weights() const { return *weights_; }
  [[nodiscard]] const host::harness::HostInputs& inputs() const { return inputs_; }
  [[nodiscard]] std::span<const std::byte> b() const {
    return inputs_.block(host::harness::Role::activations)->bytes;
  }
  // All kIdSets sets; empty without experts.
  [[nodiscard]] std::span<const std::byte> ids() const {
    return inputs_.block(host::harness::Role::ids)->bytes;
  }

  // Where a side leaves its D, from the first set of ids, to be judged.
  [[nodiscard]] std::span<std::byte> result();
  // In host memory, with result() as D.
  [[nodiscard]] host::Operands operands() { return inputs_.operands(result()); }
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
  host::harness::HostInputs inputs_;
  std::vector<std::byte> result_;
  std::vector<std::byte> verified_;  // The first result that passed the reference's check.
  std::vector<Sample> samples_;
  double typical_size_ = 0;  // The root of the samples' mean square.
};

}  // namespace anygemm::bench
