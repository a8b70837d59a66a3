#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "bench/job.h"

namespace anygemm::bench {

// A NaN in every floating-point type when it fills each byte.
inline constexpr uint8_t kPoisonByte = 0xff;

struct Verdict {
  std::string fault;  // Empty for a right result.
  double error = 0;   // Relative RMS error against f64, over a fixed sample of the elements.
};

// The random operands of one case, made once for all sides, and the judge of their results.
class Workload {
 public:
  Workload(const Case& product, uint64_t rotation_bytes);

  [[nodiscard]] const Case& product() const { return product_; }
  [[nodiscard]] const host::Problem& problem() const { return problem_; }
  [[nodiscard]] std::span<const std::byte> a() const { return a_; }
  [[nodiscard]] std::span<const std::byte> b() const { return b_; }
  // Product i of a burst reads copy i % a_copies() of A. The copies lie a_pitch() bytes apart.
  [[nodiscard]] uint32_t a_copies() const { return a_copies_; }
  [[nodiscard]] uint64_t a_pitch() const;

  // Where a side leaves its D for judge().
  [[nodiscard]] std::span<std::byte> result() { return result_; }
  // `narrowing` is what the side may have done to the inputs.
  Verdict judge(host::Narrowing narrowing);

 private:
  struct Sample {
    uint64_t index = 0;
    long double value = 0;
  };

  void draw_samples();
  [[nodiscard]] double sampled_error() const;
  [[nodiscard]] bool result_is_near_verified() const;

  Case product_;
  host::Problem problem_;
  std::vector<std::byte> a_;
  std::vector<std::byte> b_;
  std::vector<std::byte> result_;
  std::vector<std::byte> verified_;  // The first result that passed the reference's check.
  std::vector<Sample> samples_;
  uint32_t a_copies_ = 1;
};

}  // namespace anygemm::bench
