#include "host/cpu/reference/epilogue.h"

#include <cmath>
#include <numbers>

#include "host/cpu/reference/convert.h"

namespace anygemm::host {
namespace {

uint32_t low_word(double integer) { return static_cast<uint32_t>(static_cast<int64_t>(integer)); }

}  // namespace

Type sum_type(const Problem& problem) { return problem.d.type == Type::f64 ? Type::f64 : Type::f32; }

double activate(Activation activation, double x) {
  if (activation != Activation::none && std::isinf(x)) return x < 0 ? 0 : x;
  switch (activation) {
    case Activation::none:
      break;
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::gelu:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Activation::silu:
      return x / (1 + std::exp(-x));
  }
  return x;
}

double wrapped(double integer) { return static_cast<int32_t>(low_word(integer)); }

double Scalars::combine_wrapping(double sum, double c, double bias) const {
  return static_cast<int32_t>(low_word(alpha) * low_word(sum) + low_word(beta) * low_word(c) +
                              low_word(bias));
}

Scalars scalars_of(const Problem& problem) {
  const Type type = problem.d.type == Type::i32 ? Type::i32 : sum_type(problem);
  return {.alpha = is_used(problem, Operand::a) ? round_to(type, problem.alpha) : 0,
          .beta = is_used(problem, Operand::c) ? round_to(type, problem.beta) : 0,
          .wraps = type == Type::i32};
}

}  // namespace anygemm::host
