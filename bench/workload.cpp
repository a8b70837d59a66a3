#include "bench/workload.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/check.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/random.h"
#include "host/cpu/reference/stored.h"

namespace anygemm::bench {
namespace {

using host::Operand;

constexpr size_t kSampleCount = 512;

double epsilon_of(host::Type type) { return host::is_float(type) ? host::format_of(type).epsilon() : 0; }

}  // namespace

Workload::Workload(const Case& product, std::shared_ptr<const Weights> weights)
    : product_(product),
      problem_(problem_of(product)),
      weights_(std::move(weights)),
      inputs_(workload_of(product), {.id_sets = kIdSets}, weights_->block()) {}

// A sweep checks few of its cases, so the result and the samples wait until they are wanted.
std::span<std::byte> Workload::result() {
  result_.resize(host::extent_bytes(problem_, Operand::d));
  return result_;
}

void Workload::draw_samples() {
  const host::Operands inputs = operands();
  const host::MatrixView d = host::view_of(problem_, Operand::d);
  samples_.resize(kSampleCount);
  host::parallel_for(kSampleCount, 8 * problem_.k, [&](uint64_t index) {
    host::Random random(3, index);
    const host::BatchIndex batch{random.below(problem_.batch_count[0]),
                                 random.below(problem_.batch_count[1])};
    const uint64_t row = random.below(problem_.m);
    const uint64_t column = random.below(problem_.n);
    host::Panel x;
    host::Panel y;
    host::read_panel(problem_, inputs, Operand::a, batch, {row, 1}, {0, problem_.k}, x);
    host::read_panel(problem_, inputs, Operand::b, batch, {0, problem_.k}, {column, 1}, y);
    Sample& sample = samples_[index];
    sample.index = d.batch_offset(batch[0], batch[1]) + row * d.row_stride + column * d.column_stride;
    for (size_t i = 0; i < problem_.k; ++i) {
      sample.value += static_cast<long double>(x.values()[i]) * static_cast<long double>(y.values()[i]);
    }
    if (d.type == host::Type::i8) sample.value = std::clamp<long double>(sample.value, INT8_MIN, INT8_MAX);
  });
  long double squares = 0;
  for (const Sample& sample : samples_) squares += sample.value * sample.value;
  typical_size_ = static_cast<double>(std::sqrt(squares / kSampleCount));
}

double Workload::sampled_error() {
  if (samples_.empty()) draw_samples();
  long double squares = 0;
  for (const Sample& sample : samples_) {
    const std::byte* element = &result_[sample.index * host::element_bytes(product_.d_type)];
    const long double off =
        static_cast<long double>(host::load_element(product_.d_type, element)) - sample.value;
    squares += off * off;
  }
  return squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / kSampleCount)) / typical_size_;
}

// How far two right results usually lie apart at most. The reference's bounds grow with sum |a||b|, which is
// some sqrt(k) times the typical size of a sum, so this is the tighter.
double Workload::slack() const {
  if (product_.a_type == host::Type::i8) return 0;
  const host::Narrowing& narrowing = problem_.narrowing;
  const double input_epsilon =
      std::max({narrowing.f16 ? epsilon_of(host::Type::f16) : 0,
                narrowing.bf16 ? epsilon_of(host::Type::bf16) : 0, narrowing.int8 ? 1.0 / INT8_MAX : 0});
  const double sum_epsilon =
      epsilon_of(product_.d_type == host::Type::f64 ? host::Type::f64 : host::Type::f32);
  const auto k = static_cast<double>(product_.k);
  constexpr double kMostRoundings = 6;
  return typical_size_ * (k * sum_epsilon / 2 + std::min(kMostRoundings, std::sqrt(k) / 4) * input_epsilon);
}

bool Workload::result_is_near(std::span<const std::byte> other, double slack) const {
  constexpr uint64_t kRun = 2048;
  const host::Type type = product_.d_type;
  const double output_epsilon = epsilon_of(type);
  const uint64_t bytes = host::element_bytes(type);
  const uint64_t elements = result_.size() / bytes;
  std::atomic<bool> is_near = true;
  host::parallel_for(host::divide_up(elements, kRun), 8 * kRun, [&](uint64_t run) {
    const uint64_t count = std::min(kRun, elements - run * kRun);
    std::array<double, kRun> found{};
    std::array<double, kRun> wanted{};
    host::load_elements(type, &result_[run * kRun * bytes], 1, count, found.data(), 1);
    host::load_elements(type, &other[run * kRun * bytes], 1, count, wanted.data(), 1);
    const auto agree = [&](double x, double y) {
      return std::abs(x - y) <= slack + output_epsilon * std::abs(y);
    };
    if (!std::equal(found.begin(), found.end(), wanted.begin(), agree)) is_near = false;
  });
  return is_near;
}

Verdict Workload::judge(host::Narrowing narrowing) {
  Verdict verdict{.fault = {}, .error = sampled_error()};
  // This spares a sweep over many kernels the reference's check of each.
  if (!verified_.empty() && result_is_near(verified_, slack())) return verdict;

  host::Problem problem = problem_;
  problem.narrowing = narrowing;
  const host::CheckResult check = host::check_gemm(problem, operands());
  const bool got_extra_leeway =
      narrowing.f16 != problem_.narrowing.f16 || narrowing.bf16 != problem_.narrowing.bf16;
  if (!check.passed()) {
    verdict.fault = host::describe(check);
  } else if (verified_.empty() && !got_extra_leeway) {
    verified_ = result_;
  }
  return verdict;
}

Verdict Workload::judge_roughly() {
  Verdict verdict{.fault = {}, .error = sampled_error()};
  // Only a finite number is near itself.
  if (!result_is_near(result_, 0)) {
    verdict.fault = "some elements are not finite";
  } else if (verdict.error >= kRoughErrorLimit) {
    verdict.fault = "the relative RMS error is " + std::to_string(verdict.error);
  }
  return verdict;
}

}  // namespace anygemm::bench
