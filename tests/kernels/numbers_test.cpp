// The precision and BLAS rules, on inputs whose right answer is known outright.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

Case constant_case(const Problem& problem, double a, double b) {
  Case test_case(problem);
  test_case.fill(Operand::a, [=](uint64_t, uint64_t) { return a; });
  test_case.fill(Operand::b, [=](uint64_t, uint64_t) { return b; });
  return test_case;
}

void check_every_element_is(const Case& test_case, const PlanOptions& options, double expected) {
  const std::vector<std::byte> output = output_of(test_case, options);
  const Problem& problem = test_case.problem();
  uint64_t right = 0;
  for (uint64_t i = 0; i < problem.m * problem.n; ++i) {
    if (test_case.result(output, i / problem.n, i % problem.n) == expected) ++right;
  }
  CAPTURE(options.forced_kernel, expected, test_case.result(output, 0, 0));
  CHECK(right == problem.m * problem.n);
}

TEST_CASE("k = 0 and alpha = 0 give beta * C, and read neither A nor B", "[device]") {
  check_every_element_is(Case(dense_problem(4, 4, 0, Type::f32)), {}, 0);
  for (const uint64_t k : {0, 9}) {
    Problem problem = dense_problem(70, 133, k, Type::f16);
    problem.alpha = k == 0 ? std::numeric_limits<double>::infinity() : 0;
    problem.beta = 2;
    Case test_case(problem);
    test_case.fill(Operand::c, [](uint64_t, uint64_t) { return 1.5; });
    check_every_element_is(test_case, {}, 3);
  }
}

TEST_CASE("16-bit outputs round to nearest even", "[device]") {
  struct Rounding {
    Type type;
    double value, rounded;
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const Rounding row : {Rounding{Type::f16, 2049, 2048}, Rounding{Type::f16, 2051, 2052},
                             Rounding{Type::f16, -2049.25, -2050}, Rounding{Type::f16, 65519, 65504},
                             Rounding{Type::f16, 65520, kInfinity}, Rounding{Type::f16, 0x1.8p-24, 0x1p-23},
                             Rounding{Type::f16, 0x1p-25, 0}, Rounding{Type::f16, 0x1.ffep-15, 0x1p-14},
                             Rounding{Type::bf16, 257, 256}, Rounding{Type::bf16, 259, 260},
                             Rounding{Type::bf16, -0x1.ffp127, -kInfinity}}) {
    Problem problem = dense_problem(5, 3, 1, Type::f32);
    problem.d.type = row.type;
    check_every_element_is(constant_case(problem, row.value, 1), {}, row.rounded);
  }
}

// A verdict allows for the sum's own error, which would hide any in GELU's tail. Here the sums are exact.
TEST_CASE("GELU in f32 keeps its relative accuracy far into the tail", "[device]") {
  Problem problem = dense_problem(801, 1, 1, Type::f32);
  problem.activation = Activation::gelu;
  const auto input = [](uint64_t row, uint64_t) { return (static_cast<double>(row) - 400) / 32; };
  Case test_case = constant_case(problem, 0, 1);
  test_case.fill(Operand::a, input);
  const std::vector<std::byte> output = output_of(test_case);
  for (uint64_t row = 0; row < problem.m; ++row) {
    const double x = input(row, 0);
    const double exact = x / 2 * std::erfc(-x / std::numbers::sqrt2);
    CAPTURE(x);
    // In ulps, as host/cpu/reference/tolerance.cpp derives from Vulkan's bounds on exp and division.
    CHECK(std::abs(test_case.result(output, row, 0) - exact) <= std::abs(exact) * (29 + 5 * x * x) * 0x1p-23);
  }
}

}  // namespace
}  // namespace anygemm::test
