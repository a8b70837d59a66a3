// Tests the guards and the random problems of the test cases that other tests use.
#include "tests/support/case.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <set>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Problem;

Problem with_gaps(host::Type type) {
  Problem problem = plain_problem(3, 5, 7);
  problem.batch_count = {2, 1};
  problem.a = problem.b = problem.c =
      problem.d = {.type = type, .leading_dimension = 8, .batch_stride = {70, 0}};
  return problem;
}

uint64_t count_numbers(const Case& test_case, Operand operand, host::Type type) {
  const std::vector<std::byte>& bytes = test_case.bytes(operand);
  uint64_t count = 0;
  for (size_t at = 0; at < bytes.size(); at += element_bytes(type)) {
    if (!std::isnan(load_element(type, &bytes[at]))) ++count;
  }
  return count;
}

TEST_CASE("A case holds NaN everywhere but in the elements that may be read", "[reference]") {
  for (const host::TypeInfo& type : host::kTypes) {
    if (!is_float(type.type)) continue;
    Problem problem = with_gaps(type.type);
    const Case plain(problem, {.offset_elements = {1, 2, 3, 4, 5}});
    CHECK(plain.offset(Operand::b) == Case::kGuardBytes + uint64_t{2} * type.bytes);
    CHECK(count_numbers(plain, Operand::a, type.type) == 2 * 3 * 7);
    CHECK(count_numbers(plain, Operand::b, type.type) == 2 * 7 * 5);
    CHECK(count_numbers(plain, Operand::c, type.type) == 0);
    CHECK(count_numbers(plain, Operand::d, type.type) == 0);

    problem.alpha = 0;
    problem.beta = 1;
    const Case in_place(problem, {.d_is_c = true});
    CHECK(count_numbers(in_place, Operand::a, type.type) == 0);
    CHECK(count_numbers(in_place, Operand::d, type.type) == 2 * 3 * 5);
  }
}

TEST_CASE("A verdict notices any changed byte, and a GEMM that never ran", "[reference]") {
  const Case test_case(with_gaps(host::Type::f16), {.data = Data::exact});
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  CHECK(test_case.verdict(d).check.failures == 2 * 3 * 5);
  reference_gemm(test_case.problem(), test_case.host_operands(d));
  REQUIRE(test_case.verdict(d).passed);
  size_t unnoticed = 0;
  for (std::byte& byte : d) {
    byte ^= std::byte{1};
    if (test_case.verdict(d).passed) ++unnoticed;
    byte ^= std::byte{1};
  }
  CHECK(unnoticed == 0);
}

TEST_CASE("Random problems are valid, capped and varied", "[reference]") {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    const Problem p =
        random_problem(seed, {.max_dimension = 150, .max_multiplications = 100000, .f64 = true});
    validate(p);
    REQUIRE(p.m * p.n * p.k * p.batch_count[0] * p.batch_count[1] <= 100000);
    REQUIRE(random_problem(seed).d.type != host::Type::f64);
    seen.insert(std::string(info(p.a.type).name) + " by " + std::string(info(p.b.type).name));
    if (p.k == 0) seen.insert("k is zero");
    if (is_empty(p)) seen.insert("empty");
    if (p.batch_count[0] > 1 && p.batch_count[1] > 1 && p.a.batch_divisor[1] > 1) seen.insert("grouped");
    if (p.batch_count[0] > 1 && p.b.batch_stride[0] == 0) seen.insert("shared");
    if (p.batch_count[0] > 1 && p.d.batch_stride[0] < p.d.leading_dimension) seen.insert("interleaved");
  }
  CHECK(seen.size() == 3 * 3 + 1 + 5);
}

TEST_CASE("Side arrays have their own units of offset, and guards", "[reference]") {
  const Problem problem{
      .m = 3, .n = 2, .k = 64, .a = {.type = host::Type::w4}, .groups = {.size = 32, .has_zeros = true}};
  const Case test_case(problem, {.offset_elements = {1, 0, 0, 0, 0, 3, 5}});
  CHECK(test_case.offset(Operand::a) == Case::kGuardBytes + 16);
  CHECK(test_case.offset(Operand::a_scales) == Case::kGuardBytes + 6);
  CHECK(test_case.offset(Operand::a_zeros) == Case::kGuardBytes + 5);
  CHECK(count_numbers(test_case, Operand::a_scales, host::Type::f16) == 3 * 2);
}

TEST_CASE("Random quantized, int8 and routed cases are varied, and read no poison", "[reference]") {
  std::set<host::Type> a_types;
  std::set<host::Type> d_types;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const ProblemLimits limits{.max_dimension = 40,
                               .max_multiplications = 8000,
                               .quantized = true,
                               .int8 = true,
                               .routed = seed % 3 == 0};
    const Case test_case(random_problem(seed, limits), random_case_options(seed));
    const Problem& problem = test_case.problem();
    a_types.insert(problem.a.type);
    d_types.insert(problem.d.type);
    std::vector<std::byte> d = test_case.bytes(Operand::d);
    reference_gemm(problem, test_case.host_operands(d));
    const Verdict verdict = test_case.verdict(d);
    INFO(verdict.message);
    REQUIRE(verdict.passed);
    REQUIRE((problem.routing.experts != 0) == limits.routed);
    if (is_empty(problem)) continue;
    REQUIRE_FALSE(std::isnan(test_case.result(d, problem.m - 1, problem.n - 1,
                                              {problem.batch_count[0] - 1, problem.batch_count[1] - 1})));
  }
  // i8 and the formats of the first release. Drawing a later one would change what every seed means.
  CHECK(a_types.size() == 12);
  CHECK(*a_types.rbegin() == host::Type::w8);
  CHECK(d_types.size() == 5);
}

}  // namespace
}  // namespace anygemm::test
