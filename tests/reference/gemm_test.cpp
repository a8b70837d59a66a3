// Tests the reference GEMM against a plain loop.
#include "host/cpu/reference/gemm.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <limits>

#include "host/core/error.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/epilogue.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Problem;
using host::Type;

std::vector<std::byte> run_reference(const Case& test_case) {
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  reference_gemm(test_case.problem(), test_case.host_operands(d));
  return d;
}

// Addresses an element from its MatrixDesc alone, sharing no code with the reference.
double element(const Case& test_case, Operand operand, const host::MatrixDesc& desc,
               std::array<uint64_t, 2> shape, std::array<uint64_t, 2> at, std::array<uint64_t, 2> batch) {
  if (desc.transposed) {
    std::swap(shape[0], shape[1]);
    std::swap(at[0], at[1]);
  }
  const size_t inner = desc.layout == host::Layout::row_major ? 1 : 0;
  const uint64_t leading = desc.leading_dimension != 0 ? desc.leading_dimension : shape.at(inner);
  const uint64_t index = at.at(inner) + at.at(1 - inner) * leading +
                         batch[0] / desc.batch_divisor[0] * desc.batch_stride[0] +
                         batch[1] / desc.batch_divisor[1] * desc.batch_stride[1];
  return load_element(
      desc.type, &test_case.bytes(operand).at(test_case.offset(operand) + index * element_bytes(desc.type)));
}

double by_plain_loop(const Case& test_case, uint64_t i, uint64_t j, std::array<uint64_t, 2> batch) {
  const Problem& p = test_case.problem();
  double x = 0;
  for (uint64_t step = 0; step < p.k && p.alpha != 0; ++step) {
    x += element(test_case, Operand::a, p.a, {p.m, p.k}, {i, step}, batch) *
         element(test_case, Operand::b, p.b, {p.k, p.n}, {step, j}, batch);
  }
  x *= round_to(sum_type(p), p.alpha);
  if (p.beta != 0) {
    x += round_to(sum_type(p), p.beta) * element(test_case, Operand::c, p.c, {p.m, p.n}, {i, j}, batch);
  }
  if (p.bias != host::Bias::none) {
    x += element(test_case, Operand::bias, {.type = p.bias_type}, {1, 1},
                 {0, p.bias == host::Bias::per_row ? i : j}, batch);
  }
  return round_to(p.d.type, activate(p.activation, x));
}

TEST_CASE("The reference equals a plain loop on random problems", "[reference]") {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    CaseOptions options = random_case_options(seed);
    options.data = Data::exact;
    const Case test_case(random_problem(seed, {.max_multiplications = 30000, .f64 = true}), options);
    const Problem& problem = test_case.problem();
    const std::vector<std::byte> d = run_reference(test_case);
    uint64_t wrong = 0;
    for (uint64_t batch = 0; batch < problem.batch_count[0] * problem.batch_count[1]; ++batch) {
      const std::array index{batch % problem.batch_count[0], batch / problem.batch_count[0]};
      for (uint64_t i = 0; i < problem.m; ++i) {
        for (uint64_t j = 0; j < problem.n; ++j) {
          if (test_case.result(d, i, j, index) != by_plain_loop(test_case, i, j, index)) ++wrong;
        }
      }
    }
    INFO(test_case.description());
    REQUIRE(wrong == 0);
  }
}

TEST_CASE("The reference passes its own check and keeps to its output", "[reference]") {
  for (uint64_t seed = 1000; seed < 1200; ++seed) {
    const Case test_case(random_problem(seed, {.max_dimension = 300, .f64 = true}),
                         random_case_options(seed));
    const Verdict verdict = test_case.verdict(run_reference(test_case));
    INFO(verdict.message);
    REQUIRE(verdict.passed);
  }
}

TEST_CASE("Activations match tabulated values", "[reference]") {
  using host::Activation;
  CHECK(std::abs(activate(Activation::gelu, 1) - 0.8413447460685429) < 1e-15);
  CHECK(std::abs(activate(Activation::gelu, -2) + 2 * 0.02275013194817921) < 1e-15);
  CHECK(std::abs(activate(Activation::silu, 1) - 0.7310585786300049) < 1e-15);
  CHECK(activate(Activation::relu, -3) == 0);
  CHECK(activate(Activation::relu, 3) == 3);
  for (const Activation activation : {Activation::relu, Activation::gelu, Activation::silu}) {
    CHECK(std::isnan(activate(activation, std::nan(""))));
    CHECK(activate(activation, -std::numeric_limits<double>::infinity()) == 0);
  }
}

TEST_CASE("The reference does not read what BLAS does not", "[reference]") {
  Problem problem = plain_problem(3, 3, 4);
  problem.beta = 2;
  SECTION("alpha is zero") { problem.alpha = 0; }
  SECTION("alpha is zero in f32") { problem.alpha = 1e-60; }
  SECTION("k is zero") {
    problem.k = 0;
    problem.alpha = std::numeric_limits<double>::infinity();
  }
  Case test_case(problem);
  test_case.fill(Operand::c, [](uint64_t, uint64_t) { return 1.5; });
  CHECK(test_case.result(run_reference(test_case), 2, 1) == 3);
}

TEST_CASE("Sums of f64 inputs are compensated", "[reference]") {
  Problem problem = plain_problem(1, 1, 1002);
  problem.a.type = problem.b.type = problem.d.type = Type::f64;
  Case test_case(problem);
  test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1; });
  test_case.fill(Operand::a, [](uint64_t, uint64_t p) {
    if (p == 0) return 1e20;
    return p == 1001 ? -1e20 : 1;
  });
  CHECK(test_case.result(run_reference(test_case), 0, 0) == 1000);

  test_case.fill(Operand::a, [](uint64_t, uint64_t) { return std::numeric_limits<double>::infinity(); });
  CHECK(std::isinf(test_case.result(run_reference(test_case), 0, 0)));
}

TEST_CASE("The reference refuses a short operand", "[reference]") {
  const Case test_case(plain_problem(2, 2, 2));
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  host::Operands operands = test_case.host_operands(d);
  --operands[Operand::b].bytes;
  CHECK_THROWS_AS(reference_gemm(test_case.problem(), operands), host::Error);
  CHECK(d == test_case.bytes(Operand::d));
}

}  // namespace
}  // namespace anygemm::test
