#include "host/cpu/portable/sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/portable/environment.h"
#include "host/cpu/portable/vectorized.h"

namespace anygemm::host {
namespace {

// Term i goes to partial sum i % 8. That order vectorises both along a row and across rows.
constexpr size_t kPartials = 8;
// The partial sums of this many columns fill half of a small L1 cache.
constexpr size_t kBandColumns = 256;

template <typename Partial>
double combine(const Partial& at) {
  const double sum = ((at(0) + at(4)) + (at(2) + at(6))) + ((at(1) + at(5)) + (at(3) + at(7)));
  return std::isnan(sum) ? std::bit_cast<double>(uint64_t{0x7ff8} << 48U) : sum;
}

template <typename Term>
double sum_row(const Term& term, size_t first, size_t length) {
  std::array<double, kPartials> partials{};
  const size_t whole = length / kPartials * kPartials;
  for (size_t done = 0; done < whole; done += kPartials) {
    for (size_t i = 0; i < kPartials; ++i) partials[i] += term(first + done + i);
  }
  for (size_t i = 0; whole + i < length; ++i) partials[i] += term(first + whole + i);
  return combine([&](size_t i) { return partials[i]; });
}

template <typename Term>
void sum_columns(const Term& term, size_t first, size_t length, size_t stride, size_t count, double* sums) {
  std::array<std::array<double, kBandColumns>, kPartials> partials;
  for (auto& partial : partials) std::fill_n(partial.begin(), count, 0.0);
  for (size_t i = 0; i < length; ++i) {
    for (size_t column = 0; column < count; ++column)
      partials[i % kPartials][column] += term(first + i * stride + column);
  }
  for (size_t column = 0; column < count; ++column)
    sums[column] = combine([&](size_t i) { return partials[i][column]; });
}

template <typename Term>
void sum_all(const SumProblem& problem, const Term& term, double* sums) {
  const auto length = static_cast<size_t>(problem.length);
  const auto inner = static_cast<size_t>(problem.inner);
  for (size_t index = 0; index < problem.outer; ++index) {
    if (inner == 1) {
      sums[index] = sum_row(term, index * length, length);
      continue;
    }
    for (size_t column = 0; column < inner; column += kBandColumns) {
      sum_columns(term, index * length * inner + column, length, inner,
                  std::min(kBandColumns, inner - column), sums + index * inner + column);
    }
  }
}

template <typename Number>
void sum_as(const SumProblem& problem, const void* terms, const void* factors, double* sums) {
  const auto* x = static_cast<const Number*>(terms);
  const auto* y = static_cast<const Number*>(factors);
  const auto term = [x](size_t i) { return static_cast<double>(x[i]); };
  const auto product = [x, y](size_t i) { return static_cast<double>(x[i]) * static_cast<double>(y[i]); };
  if (y == nullptr) return sum_all(problem, term, sums);
  sum_all(problem, product, sums);
}

bool overlap(const void* first, uint64_t first_bytes, const void* second, uint64_t second_bytes) {
  const auto start = reinterpret_cast<uintptr_t>(first);
  const auto other = reinterpret_cast<uintptr_t>(second);
  return start < other ? other - start < first_bytes : start - other < second_bytes;
}

void check(const SumProblem& problem, const void* terms, const void* factors, const double* sums) {
  const auto refuse = [](const std::string& fault) { throw Error(Failure::invalid_argument, fault); };
  const uint64_t count = saturating_multiply(problem.outer, problem.inner);
  const uint64_t sum_bytes = saturating_multiply(count, sizeof(double));
  const uint64_t bytes =
      saturating_multiply(saturating_multiply(count, problem.length), element_bytes(problem.type));
  if (std::max(bytes, sum_bytes) > PTRDIFF_MAX) refuse("the sizes multiply to more than memory can hold");
  if (count != 0 && sums == nullptr) refuse("sums is null");
  if (bytes == 0) return;
  if (terms == nullptr) refuse("terms is null");
  if (overlap(terms, bytes, sums, sum_bytes)) refuse("sums overlaps terms");
  if (factors != nullptr && overlap(factors, bytes, sums, sum_bytes)) refuse("sums overlaps factors");
}

}  // namespace

void portable_sums(const SumProblem& problem, const void* terms, const void* factors, double* sums,
                   VectorWidth width) {
  in_ieee_environment([&] {
    check(problem, terms, factors, sums);
    if (problem.inner == 0) return;
    portable::run_vectorized(portable::kernels_for(width), [&] {
      if (problem.type == Type::f32) return sum_as<float>(problem, terms, factors, sums);
      sum_as<double>(problem, terms, factors, sums);
    });
  });
}

}  // namespace anygemm::host
