#include "host/tools/harness/result_checker.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"

namespace anygemm::host::harness {
namespace {

constexpr size_t kSampleSize = 512;
constexpr const char* kNotFinite = "some elements are not finite";

}  // namespace

// A sweep checks few of its cases, so the result and the sample wait until they are wanted.
std::span<std::byte> ResultChecker::result() {
  result_.resize(inputs_.workload().bytes(Operand::d));
  return result_;
}

double ResultChecker::sampled_error() {
  if (sample_.empty()) sample_ = inputs_.workload().sample(inputs_.operands(result()), kSampleSize);
  const Type type = inputs_.workload().result_type();
  long double value_squares = 0;
  long double error_squares = 0;
  for (const auto& [index, value] : sample_) {
    const auto found = static_cast<long double>(load_element(type, &result_[index * element_bytes(type)]));
    value_squares += value * value;
    error_squares += (found - value) * (found - value);
  }
  typical_size_ = static_cast<double>(std::sqrt(value_squares / kSampleSize));
  return error_squares == 0 ? 0 : static_cast<double>(std::sqrt(error_squares / kSampleSize)) / typical_size_;
}

bool ResultChecker::result_is_near(std::span<const std::byte> other, double slack) const {
  constexpr uint64_t kRun = 2048;
  const Type type = inputs_.workload().result_type();
  const double output_epsilon = is_float(type) ? format_of(type).epsilon() : 0;
  const uint64_t bytes = element_bytes(type);
  const uint64_t elements = result_.size() / bytes;
  std::atomic<bool> is_near = true;
  parallel_for(divide_up(elements, kRun), 8 * kRun, [&](uint64_t run) {
    const uint64_t count = std::min(kRun, elements - run * kRun);
    std::array<double, kRun> found{};
    std::array<double, kRun> wanted{};
    load_elements(type, &result_[run * kRun * bytes], 1, count, found.data(), 1);
    load_elements(type, &other[run * kRun * bytes], 1, count, wanted.data(), 1);
    const auto agree = [&](double x, double y) {
      return std::abs(x - y) <= slack + output_epsilon * std::abs(y);
    };
    if (!std::equal(found.begin(), found.end(), wanted.begin(), agree)) is_near = false;
  });
  return is_near;
}

Assessment ResultChecker::check(Narrowing narrowing) {
  const Workload& workload = inputs_.workload();
  const double error = sampled_error();
  // This spares a sweep over many kernels the reference's check of each.
  if (!verified_.empty() && result_is_near(verified_, typical_size_ * workload.usual_spread()))
    return {.error = error};

  if (coverage_ == Coverage::screened && !result_is_finite()) return {kNotFinite, error};
  const CheckResult found =
      workload.with_narrowing(narrowing)->check(inputs_.operands(result_), {.coverage = coverage_});
  if (!found.passed()) return {describe(found), error};
  // A result that passed under other bounds must not vouch for later ones.
  if (verified_.empty() && narrowing == workload.narrowing()) verified_ = result_;
  return {.error = error};
}

Assessment ResultChecker::check_roughly(double error_limit) {
  const double error = sampled_error();
  if (!result_is_finite()) return {kNotFinite, error};
  return {error >= error_limit ? "the relative RMS error is " + std::to_string(error) : "", error};
}

}  // namespace anygemm::host::harness
