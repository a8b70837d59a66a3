// Tests the reference and the check on i8 inputs.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <vector>

#include "host/cpu/reference/screen.h"
#include "tests/reference/result.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Problem;
using host::Type;

Problem of_bytes(uint64_t m, uint64_t n, uint64_t k, Type output) {
  return {.m = m,
          .n = n,
          .k = k,
          .a = {.type = Type::i8},
          .b = {.type = Type::i8},
          .d = {.type = output},
          .has_a_scales = output != Type::i32,
          .has_b_scales = output != Type::i32};
}

void fill_with(Case& test_case, Operand operand, double value) {
  test_case.fill(operand, [value](uint64_t, uint64_t) { return value; });
}

TEST_CASE("An i32 result that is off by one fails, screened or not", "[reference]") {
  const Problem problem = of_bytes(130, 140, 2000, Type::i32);
  Result result{Case(problem)};
  CHECK(suspect_tiles(problem, result.operands(), {}).empty());
  result.set(129, 3, result.get(129, 3) + 1);
  CHECK(suspect_tiles(problem, result.operands(), {}) == std::vector<uint64_t>{2});
  CHECK(result.check().failures == 1);
}

TEST_CASE("A long sum of bytes wraps", "[reference]") {
  Case test_case(of_bytes(1, 1, (1 << 17) + 1, Type::i32));
  fill_with(test_case, Operand::a, -128);
  fill_with(test_case, Operand::b, -128);
  Result result(test_case);
  CHECK(result.get(0, 0) == INT32_MIN + 128 * 128);
  CHECK(result.check(host::Coverage::screened).passed());
}

TEST_CASE("An i8 result may be either neighbour only next to a tie", "[reference]") {
  const auto accepted = [](double row_scale, double column_scale) {
    Case test_case(of_bytes(1, 1, 1, Type::i8));
    fill_with(test_case, Operand::a, 5);
    fill_with(test_case, Operand::b, 5);
    fill_with(test_case, Operand::a_scales, row_scale);
    fill_with(test_case, Operand::b_scales, column_scale);
    Result result(test_case);
    std::vector<int> values;
    for (int value = -128; value < 128; ++value) {
      result.set(0, 0, value);
      if (result.check().passed()) values.push_back(value);
    }
    return values;
  };
  CHECK(accepted(0.1, 1) == std::vector{2, 3});
  CHECK(accepted(0.1001, 1) == std::vector{3});
  CHECK(accepted(0.25, 2) == std::vector{12});  // Nothing rounds before the tie, so it goes to even.
  CHECK(accepted(3, -3) == std::vector{-128});
}

TEST_CASE("The screen follows the scales of rows and columns", "[reference]") {
  const Problem problem = of_bytes(130, 140, 64, GENERATE(Type::f32, Type::f16));
  Result result{Case(problem)};
  CHECK(suspect_tiles(problem, result.operands(), {}).empty());
  result.set(3, 139, result.get(3, 139) + 0.1);
  CHECK(suspect_tiles(problem, result.operands(), {}) == std::vector<uint64_t>{1});
}

}  // namespace
}  // namespace anygemm::test
