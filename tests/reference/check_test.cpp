// Tests that the check passes every right result and fails wrong ones.
#include "host/cpu/reference/check.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <limits>

#include "host/core/error.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/cpu/reference/screen.h"
#include "host/cpu/reference/stored.h"
#include "host/cpu/reference/tile.h"
#include "tests/reference/result.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using host::Coverage;
using host::Operand;
using host::Problem;
using host::Type;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Problem sized(uint64_t m, uint64_t n, uint64_t k, Type inputs = Type::f32, Type output = Type::f32) {
  Problem problem = plain_problem(m, n, k);
  problem.a.type = problem.b.type = inputs;
  problem.c.type = problem.d.type = output;
  return problem;
}

// The worst device that the bound admits: it truncates inputs, products and sums.
void multiply_truncating(Result& result, int input_precision, int sum_precision) {
  const Problem& problem = result.test_case.problem();
  const host::Operands operands = result.test_case.host_operands(result.d);
  host::Panel a;
  host::Panel b;
  read_panel(problem, operands, Operand::a, {}, {0, problem.m}, {0, problem.k}, a);
  read_panel(problem, operands, Operand::b, {}, {0, problem.k}, {0, problem.n}, b);
  for (uint64_t i = 0; i < problem.m; ++i) {
    for (uint64_t j = 0; j < problem.n; ++j) {
      double sum = 0;
      for (uint64_t p = 0; p < problem.k; ++p) {
        const double term = truncated(a.row(i)[p], input_precision) * truncated(b.row(p)[j], input_precision);
        sum = truncated(sum + truncated(term, sum_precision), sum_precision);
      }
      result.set(i, j, sum);
    }
  }
}

TEST_CASE("One wrong element fails the full check, which names it", "[reference]") {
  Problem problem = sized(130, 140, 50, Type::f16, GENERATE(Type::f32, Type::f16, Type::bf16));
  problem.activation = GENERATE(host::Activation::none, host::Activation::gelu, host::Activation::silu);
  Result result{Case(problem)};
  REQUIRE(result.check().passed());
  const double right = result.get(129, 131);
  const double slightly = std::max(4 * format_of(problem.d.type).epsilon() * std::abs(right), 1e-3);
  for (const double wrong : {right + slightly, right - slightly, kNan, kInfinity}) {
    result.set(129, 131, wrong);
    const host::CheckResult check = result.check();
    INFO(describe(check));
    CHECK(check.failures == 1);
    CHECK(check.compared == 130 * 140);
    CHECK((check.worst.row == 129 && check.worst.column == 131));
    CHECK(check.worst.share_of_bound > 1);
  }
}

TEST_CASE("On exact data the last bit of one element counts, at any K", "[reference]") {
  Problem problem = sized(3, 3, 100000, Type::bf16, GENERATE(Type::f32, Type::f16, Type::bf16));
  problem.alpha = 0.5;
  problem.beta = -2;
  problem.bias = host::Bias::per_row;
  Result result{Case(problem, {.data = Data::exact})};
  REQUIRE(result.check().passed());
  result.d.at(result.test_case.offset(Operand::d)) ^= std::byte{1};
  CHECK(result.check().failures == 1);
}

TEST_CASE("f64 results are held to f64 accuracy", "[reference]") {
  Result result{Case(sized(4, 4, 100, Type::f64, Type::f64))};
  multiply_truncating(result, 53, 53);
  CHECK(result.check().passed());
  result.set(1, 2, result.get(1, 2) + 1e-10);
  CHECK(result.check().failures == 1);
}

TEST_CASE("Truncating f32 sums pass, and narrower sums fail", "[reference]") {
  Case test_case(sized(8, 8, GENERATE(1U, 7U, 500U)));
  // Terms of one sign keep truncation's errors from cancelling.
  test_case.fill(Operand::a, [](uint64_t i, uint64_t p) { return 1.5 + std::sin(i * 1000 + p) / 2; });
  test_case.fill(Operand::b, [](uint64_t p, uint64_t j) { return 1.5 + std::cos(j * 1000 + p) / 2; });
  Result result(test_case);
  multiply_truncating(result, 24, 24);
  CHECK(result.check().passed());
  multiply_truncating(result, 24, 20);
  CHECK_FALSE(result.check().passed());
}

TEST_CASE("Narrowed inputs pass only where the problem allows them", "[reference]") {
  const auto passes = [](host::Narrowing narrowing, int input_precision) {
    Problem problem = sized(20, 20, 5);
    problem.narrowing = narrowing;
    Result result{Case(problem)};
    multiply_truncating(result, input_precision, 24);
    return result.check().passed();
  };
  CHECK_FALSE(passes({}, 11));
  CHECK(passes({.f16 = true}, 11));
  CHECK_FALSE(passes({.f16 = true}, 8));
  CHECK(passes({.bf16 = true}, 8));
  CHECK_FALSE(passes({.bf16 = true}, 6));
}

TEST_CASE("GELU is held to its exact form, at the accuracy of the sums' type", "[reference]") {
  const auto passes = [](Type type, double (*gelu)(double)) {
    const auto x_at = [](uint64_t i, uint64_t) { return static_cast<double>(i) / 8 - 20; };
    Problem problem = sized(320, 1, 1, type, type);
    problem.activation = host::Activation::gelu;
    Case test_case(problem);
    test_case.fill(Operand::a, x_at);
    test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1; });
    Result result(test_case);
    for (uint64_t i = 0; i < problem.m; ++i) result.set(i, 0, gelu(x_at(i, 0)));
    return result.check().passed();
  };
  const auto in_f32 = [](double x) { return x / 2 * std::erfc(static_cast<float>(-x) / std::sqrt(2.0F)); };
  const auto by_tanh = [](double x) {
    return x / 2 * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x)));
  };
  CHECK(passes(Type::f32, in_f32));
  CHECK_FALSE(passes(Type::f64, in_f32));
  CHECK_FALSE(passes(Type::f32, by_tanh));
}

TEST_CASE("Small inputs may vanish only by flushing", "[reference]") {
  const auto zero_passes = [](double a, host::Narrowing narrowing) {
    Problem problem = sized(1, 1, 3);
    problem.narrowing = narrowing;
    Case test_case(problem);
    test_case.fill(Operand::a, [a](uint64_t, uint64_t) { return a; });
    test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1000; });
    Result result(test_case);
    result.set(0, 0, 0);
    return result.check().passed();
  };
  CHECK_FALSE(zero_passes(0x1p-25, {.f16 = true}));
  CHECK_FALSE(zero_passes(1e-9, {.f16 = true}));
  CHECK_FALSE(zero_passes(0x1p-25, {.bf16 = true}));
  CHECK(zero_passes(0x1p-127, {}));
  CHECK_FALSE(zero_passes(0x1p-124, {}));
}

TEST_CASE("A result of zeros fails, even where the bound includes zero", "[reference]") {
  Problem problem = sized(2, 3, 200'000);
  problem.narrowing = {.f16 = true, .bf16 = true};
  Result result{Case(problem)};
  const double kept = result.get(0, 0);
  for (uint64_t at = 1; at < problem.m * problem.n; ++at) result.set(at / problem.n, at % problem.n, 0);
  REQUIRE(kept != 0);
  REQUIRE(result.check().passed());
  result.set(0, 0, 0);
  CHECK_FALSE(result.check().passed());
}

TEST_CASE("NaN and infinity must appear exactly where they belong", "[reference]") {
  const Coverage coverage = GENERATE(Coverage::full, Coverage::screened);
  Case test_case(sized(4, 1, 2, Type::f32, Type::f16));
  test_case.fill(Operand::a, [](uint64_t i, uint64_t) {
    return std::array{kNan, -kInfinity, 4e4, 1.0}.at(i);
  });
  test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1; });
  Result result(test_case);
  CHECK(result.get(2, 0) == kInfinity);
  CHECK(result.check(coverage).passed());
  result.set(0, 0, 0);
  result.set(1, 0, kInfinity);
  result.set(2, 0, 65504);
  result.set(3, 0, kNan);
  CHECK(result.check(coverage).failures == 4);
}

TEST_CASE("A sum that may overflow on the way may come out infinite", "[reference]") {
  Case test_case(sized(1, 1, 3));
  test_case.fill(Operand::a, [](uint64_t, uint64_t p) { return p == 2 ? -3e38 : 3e38; });
  test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1; });
  Result result(test_case);
  CHECK(result.check().passed());
  result.set(0, 0, kInfinity);
  CHECK(result.check().passed());
  result.set(0, 0, 1);
  CHECK_FALSE(result.check().passed());
}

TEST_CASE("The relative RMS error is that of the whole result", "[reference]") {
  Result result{Case(sized(5, 200, 3))};
  for (uint64_t i = 0; i < 5; ++i) {
    for (uint64_t j = 0; j < 200; ++j) result.set(i, j, result.get(i, j) * 1.01);
  }
  CHECK(std::abs(result.check().relative_rms_error - 0.01) < 1e-6);
}

TEST_CASE("The screen suspects the one tile with a wrong element, and no other", "[reference]") {
  Problem problem = sized(260, 700, 40, Type::f16, GENERATE(Type::f32, Type::f16));
  problem.batch_count = {2, 1};
  problem.a.batch_stride[0] = problem.m * problem.k;
  problem.d.batch_stride[0] = problem.m * problem.n;
  problem.alpha = 0.3;
  problem.beta = 2;
  problem.bias = host::Bias::per_column;
  Result result{Case(problem)};
  const auto suspects = [&] { return suspect_tiles(problem, result.test_case.host_operands(result.d), {}); };
  REQUIRE(suspects().empty());
  const host::CheckResult clean = result.check(Coverage::screened);
  CHECK(clean.passed());
  CHECK(clean.compared < clean.elements / 2);

  const host::TileGrid grid(problem);
  const double slightly = problem.d.type == Type::f32 ? 0.005 : 0.5;
  for (uint64_t index = 0; index < grid.size(); index += 5) {
    const host::Tile tile = grid.at(index);
    const uint64_t row = tile.rows.first + index % tile.rows.count;
    const uint64_t column = tile.columns.first + tile.columns.count - 1 - index;
    const double right = result.get(row, column, tile.batch[0]);
    result.set(row, column, std::array{right + slightly, kNan, -kInfinity}.at(index % 3), tile.batch[0]);
    CHECK(suspects() == std::vector{index});
    const host::CheckResult check = result.check(Coverage::screened);
    CHECK(check.failures == 1);
    CHECK((check.worst.batch == tile.batch && check.worst.row == row && check.worst.column == column));
    result.set(row, column, right, tile.batch[0]);
  }
}

TEST_CASE("An activation gets the full check even when screening is asked for", "[reference]") {
  Problem problem = sized(1, 5000, 2);
  problem.activation = host::Activation::relu;
  CHECK(Result(Case(problem)).check(Coverage::screened).compared == 5000);
}

TEST_CASE("The screened check passes right results of every arrangement", "[reference]") {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Result result{Case(random_problem(seed, {.max_dimension = 300, .f64 = true}), {.seed = seed})};
    INFO(result.test_case.description());
    REQUIRE(result.check(Coverage::screened).passed());
  }
}

TEST_CASE("The check refuses a C that the result has replaced", "[reference]") {
  Problem problem = sized(2, 2, 2);
  problem.beta = 1;
  CHECK_THROWS_AS(Result(Case(problem, {.d_is_c = true})).check(), host::Error);
}

}  // namespace
}  // namespace anygemm::test
