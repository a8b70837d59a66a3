#include "host/cpu/reference/tolerance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/weight_errors.h"

namespace anygemm::host {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Three on the device, and up to three half-sized ones in the reference of an f64 GEMM.
constexpr double kEpilogueRoundings = 5;
// Of an i32 sum to f32, and of its two scales.
constexpr double kScalingRoundings = 3;

// The greatest slopes are 1.12890 and 1.09984. The rest covers the slope of the evaluation's own error.
constexpr double kGeluSlope = 1.13;
constexpr double kSiluSlope = 1.101;

// Vulkan allows exp(y) 3 + 2|y| ulps and a division 2.5. Here y is near -x^2 / 2 and carries some six
// roundings of its own; the polynomial and the factors round it account for the constant.
double gelu_error(double x, const FunctionAccuracy& accuracy) {
  const double size = std::min(std::abs(x), 40.0);  // The tail is zero beyond, and the square could overflow.
  const double tail = 0.5 * std::erfc(size / std::numbers::sqrt2);
  const double relative =
      tail * (accuracy.erfc + (24 + 5 * size * size) * accuracy.ulp) + 4 * accuracy.ulp * (x > 0 ? 1 : tail);
  return std::abs(x) * relative + (std::abs(x) + 1) * accuracy.flushed;
}

double silu_error(double x, const FunctionAccuracy& accuracy) {
  const double share_of_exp = 1 / (1 + std::exp(x));
  const double ulps = (3 + 2 * std::min(std::abs(x), 1000.0)) * share_of_exp + 5;
  return std::abs(activate(Activation::silu, x)) * ulps * accuracy.ulp + (std::abs(x) + 1) * accuracy.flushed;
}

// Vulkan has no erfc, so a kernel brings its own: in f32 a minimax fit, and in f64 one minus a series,
// which loses a few bits. Division is only specified for divisors up to a quarter of the range.
FunctionAccuracy function_accuracy(Type type) {
  const FloatFormat format = format_of(type);
  return {.ulp = format.epsilon(),
          .erfc = type == Type::f64 ? 1e-13 : 1.2e-7,
          .flushed = 4 * format.least_normal()};
}

struct Interval {
  double low;
  double high;
};

// Where the activation of a value within `error` of x may land.
Interval activated(Activation activation, double x, double error, const FunctionAccuracy& accuracy) {
  if (activation == Activation::none || activation == Activation::relu) {
    return {.low = activate(activation, x - error), .high = activate(activation, x + error)};
  }
  const double value = activate(activation, x);
  const double spread = activation == Activation::gelu ? kGeluSlope * error + gelu_error(x, accuracy)
                                                       : kSiluSlope * error + silu_error(x, accuracy);
  return {.low = value - spread, .high = value + spread};
}

bool is_same(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

bool is_power_of_two(double x) {
  int exponent = 0;
  return std::abs(std::frexp(x, &exponent)) == 0.5;
}

double scaled_sum(const ElementTerms& terms) { return terms.sum * terms.a_scale * terms.b_scale; }

// The least size among alpha, the scales and their products, in whatever order they are multiplied.
double least_factor(double alpha, const ElementTerms& terms) {
  const double a = std::abs(terms.a_scale);
  const double b = std::abs(terms.b_scale);
  return std::min(std::abs(alpha), 1.0) * std::min(a, 1.0) * std::min(b, 1.0);
}

}  // namespace

InputError input_error(const Problem& problem, Type type) {
  if (!is_float(type)) return {};
  const FloatFormat stored = format_of(type);
  const double least_normal = format_of(sum_type(problem)).least_normal();
  InputError error{.relative = 0, .absolute = stored.least_subnormal() < least_normal ? least_normal : 0};
  const auto allow = [&](Type narrow_type) {
    const FloatFormat narrow = format_of(narrow_type);
    if (narrow.precision < stored.precision) error.relative = std::max(error.relative, narrow.epsilon());
  };
  if (type != Type::f64 && problem.narrowing.f16) allow(Type::f16);
  if (type != Type::f64 && problem.narrowing.bf16) allow(Type::bf16);
  return error;
}

double f16_floor(double amax, double least_amax) {
  constexpr double kSpacing = 0x1p-24;
  constexpr double kLeastScaledAmax = 0x1p13;
  // An infinite amax spoils the row's sums anyway.
  if (!std::isfinite(amax)) return 0;
  return std::max(kSpacing * std::min(amax / least_amax, 1.0), kSpacing * amax / kLeastScaledAmax);
}

double input_floor(const Problem& problem, Type type, double amax) {
  constexpr double kLeastDenseAmax = 0x1p-8;
  const bool may_be_rounded = problem.narrowing.f16 && (type == Type::f32 || type == Type::bf16);
  return may_be_rounded ? f16_floor(amax, kLeastDenseAmax) : 0;
}

Tolerance::Tolerance(const Problem& problem, bool exact_sums)
    : scalars_(scalars_of(problem)),
      activation_(problem.activation),
      output_type_(problem.d.type),
      b_in_bytes_(may_round_b_to_bytes(problem)),
      exact_sums_((exact_sums && !b_in_bytes_) || problem.a.type == Type::i8 ||
                  !is_used(problem, Operand::a)),
      roundings_(kEpilogueRoundings + (problem.a.type == Type::i8 ? kScalingRoundings : 0)),
      k_(static_cast<double>(problem.k)),
      a_(input_error(problem, problem.a.type)),
      b_(exact_sums ? InputError{} : input_error(problem, problem.b.type)),
      functions_(function_accuracy(sum_type(problem))),
      epsilon_(format_of(sum_type(problem)).epsilon()),
      least_normal_(format_of(sum_type(problem)).least_normal()),
      greatest_(format_of(sum_type(problem)).greatest()),
      growth_(std::expm1((1.25 * k_ + 2) * epsilon_)),
      output_epsilon_(is_float(output_type_) ? format_of(output_type_).epsilon() : 0),
      output_least_(is_float(output_type_) ? format_of(output_type_).least_subnormal() : 1) {}

double Tolerance::sum_error(const ElementTerms& terms) const {
  if (exact_sums_) return 0;
  const double a_absolute = a_.absolute + terms.a_floor;
  const double b_absolute = b_.absolute + terms.b_floor;
  const double from_inputs = (a_.relative + b_.relative + a_.relative * b_.relative) * terms.magnitude +
                             a_absolute * (1 + b_.relative) * terms.b_magnitude +
                             b_absolute * (1 + a_.relative) * terms.a_magnitude +
                             k_ * a_absolute * b_absolute + terms.weight_error * (1 + b_.relative);
  return from_inputs + growth_ * (terms.magnitude + from_inputs) + 2 * k_ * least_normal_;
}

// True if f32 holds every value that the epilogue can meet, whatever its order.
bool Tolerance::epilogue_is_exact(const ElementTerms& terms) const {
  const auto is_held = [](double x) {
    const auto narrow = static_cast<float>(x);
    return x == 0 || (std::isnormal(narrow) && double{narrow} == x);
  };
  // Sums of f32 values are exact in f64 unless their sizes lie far apart, which the subtractions reveal.
  const auto adds_exactly = [&](double x, double y) {
    return is_held(x + y) && x + y - x == y && x + y - y == x;
  };
  const double product = scalars_.alpha * scaled_sum(terms);
  const double scaled_c = scalars_.beta * terms.c;
  const bool scales_exactly = (terms.a_scale == 1 && terms.b_scale == 1) ||
                              (is_power_of_two(terms.a_scale) && is_power_of_two(terms.b_scale) &&
                               least_factor(scalars_.alpha, terms) >= least_normal_);
  return scales_exactly &&
         std::ranges::all_of(
             std::array{scalars_.alpha, scalars_.beta, terms.sum, terms.c, terms.bias, product, scaled_c},
             is_held) &&
         adds_exactly(product, scaled_c) && adds_exactly(product, terms.bias) &&
         adds_exactly(scaled_c, terms.bias) && adds_exactly(product + scaled_c, terms.bias);
}

double Tolerance::linear_error(const ElementTerms& terms) const {
  if (scalars_.wraps || (exact_sums_ && epilogue_is_exact(terms))) return 0;
  const double alpha = std::abs(scalars_.alpha);
  const double beta = std::abs(scalars_.beta);
  const double from_sum = alpha * sum_error(terms);
  const double product = alpha * std::abs(scaled_sum(terms));
  const double scaled_c = beta * std::abs(terms.c);
  const double from_rounding = roundings_ * epsilon_ * (product + from_sum + scaled_c + std::abs(terms.bias));
  const double from_flushing = (roundings_ + beta) * least_normal_ +
                               (least_factor(alpha, terms) < least_normal_ ? product : 0) +
                               (beta < least_normal_ ? scaled_c : 0);
  return from_sum + from_rounding + from_flushing;
}

bool Tolerance::is_right_for_non_finite(double linear, double found) const {
  const auto follows_from = [&](double x) {
    // An i8 has no NaN, and Vulkan does not say what one becomes. The formulas of GELU and SiLU meet
    // infinity times zero at minus infinity.
    const bool is_smooth = activation_ == Activation::gelu || activation_ == Activation::silu;
    const bool may_be_nan = std::isnan(x) || (is_smooth && x == -kInfinity);
    return is_same(found, round_to(output_type_, activate(activation_, x))) ||
           (may_be_nan && (std::isnan(found) || output_type_ == Type::i8));
  };
  // An infinity in B becomes the scale of its whole sub-block of quantized activations.
  return follows_from(linear) ||
         (b_in_bytes_ && (follows_from(-linear) || follows_from(std::numeric_limits<double>::quiet_NaN())));
}

// The reference has the wider range. Where some order of summing overflows, what follows from that is right.
bool Tolerance::is_overflow(const ElementTerms& terms, double found) const {
  const double largest_sum = std::max(terms.magnitude, std::abs(scaled_sum(terms))) + sum_error(terms);
  const double largest_total =
      std::abs(scalars_.alpha) * largest_sum + std::abs(scalars_.beta * terms.c) + std::abs(terms.bias);
  const double largest = std::max(largest_sum, largest_total);
  if (!std::isfinite(largest) && output_type_ != Type::f64) return false;  // An input is not finite.
  return largest > greatest_ && (std::isnan(found) || found == activate(activation_, kInfinity) ||
                                 found == activate(activation_, -kInfinity));
}

Judgement Tolerance::judge(const ElementTerms& terms, double found) const {
  const double linear = scalars_.combine(scaled_sum(terms), terms.c, terms.bias);
  const auto saturated = [&](double x) {
    return output_type_ == Type::i8 ? std::clamp(x, -128.0, 127.0) : x;
  };
  const double expected = saturated(activate(activation_, linear));
  if (!std::isfinite(linear)) {
    return {.right = is_right_for_non_finite(linear, found), .expected = expected, .bound = 0};
  }
  const auto [low, high] = activated(activation_, linear, linear_error(terms), functions_);
  const bool within = round_to(output_type_, low) <= found && found <= round_to(output_type_, high);
  const double rounding = std::max(output_epsilon_ * std::max(-low, high), output_least_) / 2;
  return {.right = within || is_overflow(terms, found),
          .expected = expected,
          .bound = std::max(expected - saturated(low), saturated(high) - expected) + rounding};
}

}  // namespace anygemm::host
