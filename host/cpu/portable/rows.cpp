#include "host/cpu/portable/rows.h"

#include <span>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/portable/environment.h"
#include "host/cpu/portable/functions.h"

namespace anygemm::host {
namespace {

using portable::kInfinityBits;
using portable::kNotANumber;
using portable::magnitude_of;
using portable::scaled;

constexpr uint64_t kMostSummedColumns = uint64_t{1} << 24U;

uint32_t amax_of(std::span<const float> row) {
  uint32_t amax = 0;
  for (const float x : row) amax = std::max(amax, magnitude_of(x));
  return amax;
}

// The fixed-point sum of term(x) over a row, where no term's magnitude has more than `amax` as bits.
template <typename Term>
float total_of(std::span<const float> row, uint32_t amax, const Term& term) {
  if (amax >= kInfinityBits) return kNotANumber;
  const int unit = std::max(static_cast<int>(amax >> 23U), 1) - 165;
  const double units = std::ldexp(1.0, -unit);
  int64_t sum = 0;
  for (const float x : row) sum += static_cast<int64_t>(term(x) * units);
  return scaled(static_cast<float>(sum), unit);
}

void divide_by_root_mean_square(std::span<float> row, float epsilon) {
  const uint32_t amax = amax_of(row);
  const auto field = [](uint32_t bits) { return static_cast<int>(bits >> 23U); };
  const int epsilon_field = field(magnitude_of(epsilon));
  const int exponent =
      std::clamp(field(amax) - 127, epsilon_field != 0 ? (epsilon_field - 126) >> 1 : -100, 126);
  const float squares = total_of(row, magnitude_of(8), [&](float x) {
    const float y = portable::bounded(scaled(x, -exponent), 4);
    return y * y;
  });
  const float radicand = squares * portable::reciprocal(static_cast<float>(row.size())) +
                         portable::bounded(scaled(epsilon, -2 * exponent), 4);
  const float factor = amax >= kInfinityBits || radicand == 0
                           ? kNotANumber
                           : portable::inverse_root(radicand) * std::ldexp(1.0F, -exponent);
  for (float& x : row) x *= factor;
}

void subtract_mean(std::span<float> row) {
  const float mean =
      total_of(row, amax_of(row), std::identity()) * portable::reciprocal(static_cast<float>(row.size()));
  for (float& x : row) x -= mean;
}

void take_softmax(std::span<float> row) {
  const float peak = std::ranges::max(row);
  for (float& x : row) x = portable::exp(x - peak);
  const float total = total_of(row, amax_of(row), std::identity());
  const float inverse = std::isnan(total) ? total : portable::reciprocal(total);
  for (float& x : row) x *= inverse;
}

template <float (*Function)(float)>
void take_each(std::span<float> row) {
  for (float& x : row) x = Function(x);
}

void compute(std::span<float> row, RowFunction function, float epsilon) {
  if (function == RowFunction::exp) take_each<portable::exp>(row);
  if (function == RowFunction::sigmoid) take_each<portable::sigmoid>(row);
  if (function == RowFunction::tanh) take_each<portable::tanh>(row);
  if (function == RowFunction::silu) take_each<portable::silu>(row);
  if (function == RowFunction::gelu) take_each<portable::gelu>(row);
  if (function == RowFunction::gelu_tanh) take_each<portable::gelu_tanh>(row);
  if (function == RowFunction::softmax) take_softmax(row);
  if (function == RowFunction::layer_norm) subtract_mean(row);
  if (function == RowFunction::layer_norm || function == RowFunction::rms_norm)
    divide_by_root_mean_square(row, epsilon);
}

void check(const RowProblem& problem, const float* input, const float* output) {
  const auto refuse = [](const std::string& fault) { throw Error(Failure::invalid_argument, fault); };
  if (std::isnan(problem.epsilon) || problem.epsilon < 0 ||
      problem.epsilon > std::numeric_limits<float>::max())
    refuse("epsilon must be zero or a positive number that f32 holds");
  if (problem.function >= RowFunction::rms_norm && problem.columns > kMostSummedColumns)
    refuse("columns is " + std::to_string(problem.columns) + "; a norm or a softmax takes at most 2^24");
  const uint64_t bytes =
      saturating_multiply(saturating_multiply(problem.rows, problem.columns), sizeof(float));
  if (bytes > PTRDIFF_MAX) refuse("rows times columns is more than memory can hold");
  if (bytes == 0) return;
  if (input == nullptr || output == nullptr) refuse(input == nullptr ? "input is null" : "output is null");
  const auto [first, last] =
      std::minmax({reinterpret_cast<uintptr_t>(input), reinterpret_cast<uintptr_t>(output)});
  if (first != last && last - first < bytes)
    refuse("output overlaps input, and does not start where it does");
}

}  // namespace

void portable_rows(const RowProblem& problem, const float* input, float* output) {
  in_ieee_environment([&] {
    check(problem, input, output);
    if (problem.columns == 0) return;
    const auto columns = static_cast<size_t>(problem.columns);
    for (size_t index = 0; index < problem.rows; ++index) {
      const std::span row(output + index * columns, columns);
      if (input != output) std::copy_n(input + index * columns, columns, row.begin());
      compute(row, problem.function, static_cast<float>(problem.epsilon));
      for (float& x : row) x = std::isnan(x) ? std::bit_cast<float>(0x7fc00000U) : x + 0.0F;
    }
  });
}

}  // namespace anygemm::host
