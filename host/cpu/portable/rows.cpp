#include "host/cpu/portable/rows.h"

#include <span>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/portable/environment.h"
#include "host/cpu/portable/functions.h"
#include "host/cpu/portable/vectorized.h"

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
  // A term is below 2^39 units. It is cut in two, since only conversions to 32 bits vectorise before AVX-512.
  // Each step is exact, unless it underflows in a term that is below one unit anyway. The factor for the high
  // part comes in halves, as f32 cannot hold the largest.
  constexpr int kLowBits = 20;
  constexpr size_t kRun = 2048;
  const auto power_of_two = [](int exponent) { return scaled(1, exponent); };
  const int shift = -unit - kLowBits;
  const float first_half = power_of_two(shift / 2);
  const float second_half = power_of_two(shift - shift / 2);
  int64_t sum = 0;
  for (size_t first = 0; first < row.size(); first += kRun) {
    int32_t highs = 0;
    int32_t lows = 0;
    for (const float x : row.subspan(first, std::min(kRun, row.size() - first))) {
      const float value = term(x) * first_half * second_half;
      const auto high = static_cast<int32_t>(value);
      highs += high;
      lows += static_cast<int32_t>((value - static_cast<float>(high)) * power_of_two(kLowBits));
    }
    sum += int64_t{highs} * (1 << kLowBits) + lows;
  }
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

// A NaN may be taken for the greatest or not: either way it spoils the whole row.
float greatest_of(std::span<const float> row) {
  // Flipping the magnitude of a negative number makes the bits order as integers, which vectorises.
  const auto flipped = [](int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); };
  int32_t greatest = INT32_MIN;
  for (const float x : row) greatest = std::max(greatest, flipped(std::bit_cast<int32_t>(x)));
  return std::bit_cast<float>(flipped(greatest));
}

float stored(float x) { return std::isnan(x) ? std::bit_cast<float>(0x7fc00000U) : x + 0.0F; }

void take_softmax(const float* input, std::span<float> row) {
  const float peak = greatest_of({input, row.size()});
  for (size_t i = 0; i < row.size(); ++i) row[i] = portable::exp(input[i] - peak);
  const float total = total_of(row, amax_of(row), std::identity());
  const float inverse = std::isnan(total) ? total : portable::reciprocal(total);
  for (float& x : row) x = stored(x * inverse);
}

void take_norm(const float* input, std::span<float> row, const RowProblem& problem) {
  if (input != row.data()) std::copy_n(input, row.size(), row.begin());
  if (problem.function == RowFunction::layer_norm) subtract_mean(row);
  divide_by_root_mean_square(row, static_cast<float>(problem.epsilon));
  for (float& x : row) x = stored(x);
}

template <float (*Function)(float)>
void take_each(const float* input, std::span<float> row) {
  for (size_t i = 0; i < row.size(); ++i) row[i] = stored(Function(input[i]));
}

void compute(const float* input, std::span<float> row, const RowProblem& problem) {
  switch (problem.function) {
    case RowFunction::exp:
      return take_each<portable::exp>(input, row);
    case RowFunction::sigmoid:
      return take_each<portable::sigmoid>(input, row);
    case RowFunction::tanh:
      return take_each<portable::tanh>(input, row);
    case RowFunction::silu:
      return take_each<portable::silu>(input, row);
    case RowFunction::gelu:
      return take_each<portable::gelu>(input, row);
    case RowFunction::gelu_tanh:
      return take_each<portable::gelu_tanh>(input, row);
    case RowFunction::gelu_slope:
      return take_each<portable::gelu_slope>(input, row);
    case RowFunction::gelu_tanh_slope:
      return take_each<portable::gelu_tanh_slope>(input, row);
    case RowFunction::softmax:
      return take_softmax(input, row);
    case RowFunction::rms_norm:
    case RowFunction::layer_norm:
      return take_norm(input, row, problem);
  }
}

void check(const RowProblem& problem, const float* input, const float* output) {
  const auto refuse = [](const std::string& fault) { throw Error(Failure::invalid_argument, fault); };
  if (std::isnan(problem.epsilon) || problem.epsilon < 0 ||
      problem.epsilon > std::numeric_limits<float>::max())
    refuse("epsilon must be zero or a positive number that f32 holds");
  const bool has_sums = problem.function >= RowFunction::rms_norm && problem.function <= RowFunction::softmax;
  if (has_sums && problem.columns > kMostSummedColumns)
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

void portable_rows(const RowProblem& problem, const float* input, float* output, VectorWidth width) {
  in_ieee_environment([&] {
    check(problem, input, output);
    if (problem.columns == 0) return;
    const auto columns = static_cast<size_t>(problem.columns);
    portable::run_vectorized(portable::kernels_for(width), [&] {
      for (size_t index = 0; index < problem.rows; ++index)
        compute(input + index * columns, {output + index * columns, columns}, problem);
    });
  });
}

}  // namespace anygemm::host
