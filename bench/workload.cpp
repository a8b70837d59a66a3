#include "bench/workload.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "host/plan/arithmetic.h"
#include "host/reference/check.h"
#include "host/reference/convert.h"
#include "host/reference/parallel.h"
#include "host/reference/product.h"
#include "host/reference/random.h"

namespace anygemm::bench {
namespace {

using host::Operand;

constexpr uint64_t kCopyAlignment = 256;
constexpr uint64_t kMostCopies = 2048;
constexpr size_t kSampleCount = 512;

}  // namespace

Workload::Workload(const Case& product, uint64_t rotation_bytes)
    : product_(product),
      problem_(problem_of(product)),
      a_(host::extent_bytes(problem_, Operand::a)),
      b_(host::extent_bytes(problem_, Operand::b)),
      result_(host::extent_bytes(problem_, Operand::d)),
      a_copies_(static_cast<uint32_t>(
          std::clamp<uint64_t>(host::divide_up(rotation_bytes, a_pitch()), 1, kMostCopies))) {
  host::fill_normal(product.a_type, a_, 1);
  host::fill_normal(product.b_type, b_, 2);
  draw_samples();
}

uint64_t Workload::a_pitch() const { return host::round_up(a_.size(), kCopyAlignment); }

void Workload::draw_samples() {
  const host::MatrixView a = host::view_of(problem_, Operand::a);
  const host::MatrixView b = host::view_of(problem_, Operand::b);
  const host::MatrixView d = host::view_of(problem_, Operand::d);
  samples_.resize(kSampleCount);
  host::parallel_for(kSampleCount, 8 * product_.k, [&](uint64_t index) {
    host::Random random(3, index);
    const uint64_t batch = random.below(product_.batch);
    const uint64_t row = random.below(product_.m);
    const uint64_t column = random.below(product_.n);
    std::vector<double> x(product_.k);
    std::vector<double> y(product_.k);
    const uint64_t first_a = a.batch_offset(batch, 0) + row * a.row_stride;
    const uint64_t first_b = b.batch_offset(batch, 0) + column * b.column_stride;
    host::load_elements(a.type, &a_[first_a * host::element_bytes(a.type)], a.column_stride, x.size(),
                        x.data(), 1);
    host::load_elements(b.type, &b_[first_b * host::element_bytes(b.type)], b.row_stride, y.size(), y.data(),
                        1);
    Sample& sample = samples_[index];
    sample.index = d.batch_offset(batch, 0) + row * d.row_stride + column * d.column_stride;
    for (size_t i = 0; i < x.size(); ++i) {
      sample.value += static_cast<long double>(x[i]) * static_cast<long double>(y[i]);
    }
  });
}

double Workload::sampled_error() const {
  long double error = 0;
  long double size = 0;
  for (const Sample& sample : samples_) {
    const std::byte* element = &result_[sample.index * host::element_bytes(product_.d_type)];
    const long double off =
        static_cast<long double>(host::load_element(product_.d_type, element)) - sample.value;
    error += off * off;
    size += sample.value * sample.value;
  }
  return static_cast<double>(std::sqrt(error / size));
}

// Spares a sweep over many kernels the reference's check of each. Sums of k products of standard normal
// values are about sqrt(k) in size, so the slack is some sqrt(k) times tighter than the reference's bound.
bool Workload::result_is_near_verified() const {
  if (verified_.empty()) return false;
  const host::Type type = product_.d_type;
  const auto k = static_cast<double>(product_.k);
  const double sum_epsilon = host::format_of(type == host::Type::f64 ? type : host::Type::f32).epsilon();
  const double slack = k * sum_epsilon / 2 * std::sqrt(k);
  const double output_epsilon = host::format_of(type).epsilon();

  constexpr uint64_t kRun = 2048;
  const uint64_t bytes = host::element_bytes(type);
  const uint64_t elements = result_.size() / bytes;
  std::atomic<bool> is_near = true;
  host::parallel_for(host::divide_up(elements, kRun), 8 * kRun, [&](uint64_t run) {
    const uint64_t count = std::min(kRun, elements - run * kRun);
    std::array<double, kRun> found{};
    std::array<double, kRun> verified{};
    host::load_elements(type, &result_[run * kRun * bytes], 1, count, found.data(), 1);
    host::load_elements(type, &verified_[run * kRun * bytes], 1, count, verified.data(), 1);
    const auto agree = [&](double x, double y) {
      return std::abs(x - y) <= slack + output_epsilon * std::abs(y);
    };
    if (!std::equal(found.begin(), found.end(), verified.begin(), agree)) is_near = false;
  });
  return is_near;
}

Verdict Workload::judge(host::Narrowing narrowing) {
  Verdict verdict{.fault = {}, .error = sampled_error()};
  if (result_is_near_verified()) return verdict;

  host::Problem problem = problem_;
  problem.narrowing = narrowing;
  host::Operands operands;
  operands[Operand::a] = host::host_span(a_);
  operands[Operand::b] = host::host_span(b_);
  operands[Operand::d] = host::host_span(result_);
  const host::CheckResult check = host::check_product(problem, operands);
  const bool got_extra_leeway =
      narrowing.f16 != problem_.narrowing.f16 || narrowing.bf16 != problem_.narrowing.bf16;
  if (!check.passed()) {
    verdict.fault = host::describe(check);
  } else if (verified_.empty() && !got_extra_leeway) {
    verified_ = result_;
  }
  return verdict;
}

}  // namespace anygemm::bench
