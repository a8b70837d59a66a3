// Tests GEMMs whose operands are in host memory.
#include "host/managed/streaming/host_gemm.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <span>
#include <vector>

#include "host/cpu/reference/gemm.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

HostGemmReport check_on_host(const Case& test_case, const PlanOptions& options = {}) {
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  HostGemmReport report =
      multiply_on_host_memory(device(), test_case.problem(), test_case.host_operands(output), options);
  CAPTURE(report.kernel, report.pieces);
  check_passed(test_case.verdict(output));
  return report;
}

TEST_CASE("a host GEMM reports its kernel, its time and its pieces", "[device][runtime]") {
  const HostGemmReport report = check_on_host(Case(plain_problem(64, 48, 80)), small_kernel());
  CHECK(report.kernel.starts_with(small_kernel().forced_kernel));
  CHECK(report.device_seconds > 0);
  CHECK(report.pieces == 1);
  CHECK(check_on_host(Case(plain_problem(0, 48, 80))).pieces == 0);
}

TEST_CASE("matrices larger than one allocation are multiplied in pieces", "[device][runtime]") {
  const bool d_is_c = GENERATE(false, true);
  const ScopedMemoryLimits limits({.allocation_bytes = 8192});
  Problem problem = plain_problem(100, 90, 70);
  problem.d.leading_dimension = 93;
  problem.beta = 2;
  problem.bias = Bias::per_column;
  SECTION("over rows and columns") {}
  SECTION("over k, with the epilogue and the rounding applied once") {
    problem.m = 5;
    problem.n = 3;
    problem.k = 5000;
    problem.d.type = Type::f16;
    problem.alpha = 0.125;
    problem.activation = Activation::relu;
  }
  SECTION("over batches that share operands") {
    problem.m = problem.n = problem.k = 16;
    problem.d.leading_dimension = 0;
    problem.batch_count = {12, 3};
    problem.a.batch_stride = problem.b.batch_stride = problem.d.batch_stride = {256, 256 * 12};
    problem.a.batch_divisor = {4, 1};
    problem.b.batch_divisor = {1, 2};
  }

  CHECK(check_on_host(Case(problem, {.data = Data::exact, .d_is_c = d_is_c}), small_kernel()).pieces > 1);
}

TEST_CASE("matrices larger than the device's memory are multiplied in pieces", "[device][runtime]") {
  const ScopedMemoryLimits limits({.total_bytes = 64 * 1024});
  const Case test_case(plain_problem(130, 120, 110), {.data = Data::exact});
  const uint64_t pieces = check_on_host(test_case, small_kernel()).pieces;
  CHECK(pieces > 1);

  // Memory that the caller holds leaves less, which only a failed allocation reveals.
  const Buffer held = device().allocate(44 * 1024);
  CHECK(check_on_host(test_case, small_kernel()).pieces > pieces);
}

TEST_CASE("a host GEMM that finds no memory writes nothing", "[device][runtime]") {
  const Case test_case(plain_problem(20, 30, 40));
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  const ScopedMemoryLimits limits({.total_bytes = 32});
  check_fails(
      [&] { multiply_on_host_memory(device(), test_case.problem(), test_case.host_operands(output)); },
      Failure::out_of_memory, "smallest piece");
  CHECK(output == test_case.bytes(Operand::d));
}

TEST_CASE("a matrix past the 128 MiB of one storage binding multiplies a vector", "[device][runtime]") {
  Problem problem = plain_problem(8193, 1, 8192);
  problem.a.type = problem.b.type = Type::f16;
  // Row i is 1 but for a 2 in each of its first i % 1000 columns, and the vector is all ones.
  constexpr uint16_t kOne = 0x3C00;
  constexpr uint16_t kTwo = 0x4000;
  std::vector<uint16_t> a(problem.m * problem.k, kOne);
  std::vector<float> expected(problem.m);
  for (uint64_t row = 0; row < problem.m; ++row) {
    std::fill_n(&a[row * problem.k], row % 1000, kTwo);
    expected[row] = static_cast<float>(problem.k + row % 1000);
  }
  const std::vector<uint16_t> b(problem.k, kOne);
  std::vector<float> d(problem.m);
  Operands operands;
  operands[Operand::a] = host_span(std::as_bytes(std::span(a)));
  operands[Operand::b] = host_span(std::as_bytes(std::span(b)));
  operands[Operand::d] = host_span(std::as_bytes(std::span(d)));
  CHECK(multiply_on_host_memory(device(), problem, operands).pieces == 1);
  CHECK((d == expected));
}

}  // namespace
}  // namespace anygemm::test
