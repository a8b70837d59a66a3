#include "host/plan/validate.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <functional>

#include "tests/kernels/harness.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

Problem changed(const std::function<void(Problem&)>& change) {
  Problem problem = dense_problem(6, 4, 10, Type::f16);
  change(problem);
  return problem;
}

TEST_CASE("a bad problem is refused by the field at fault", "[plan]") {
  const auto refused = [](const char* words, const std::function<void(Problem&)>& change) {
    CHECK_THROWS_WITH(validate(changed(change)), ContainsSubstring(words));
  };
  refused("n is 2147483649", [](Problem& p) { p.n = kMaxDimension + 1; });
  refused("a.leading_dimension is 9", [](Problem& p) { p.a.leading_dimension = 9; });
  refused("d.leading_dimension is 5", [](Problem& p) { p.d.leading_dimension = 5; });
  refused("b's size overflows", [](Problem& p) { p.b.leading_dimension = uint64_t{1} << 63; });
  refused("a.batch_divisor", [](Problem& p) { p.a.batch_divisor[1] = 0; });
  refused("f64 does not mix", [](Problem& p) { p.b.type = Type::f64; });
  refused("overlap", [](Problem& p) { p.batch_count = {2, 1}; });
  refused("overlap", [](Problem& p) {
    p.batch_count = {2, 2};
    p.d.batch_stride = {24, 47};
  });
}

TEST_CASE("batches of the output may interleave with its lines", "[plan]") {
  CHECK_NOTHROW(validate(changed([](Problem& p) {
    p.batch_count = {3, 1};
    p.d.leading_dimension = 18;
    p.d.batch_stride[0] = 6;
  })));
}

TEST_CASE("an operand's extent ends at its last element", "[plan]") {
  const Problem problem = changed([](Problem& p) {
    p.batch_count = {4, 1};
    p.a.leading_dimension = 16;
    p.a.batch_stride[0] = 1000;
    p.a.batch_divisor[0] = 2;
  });
  CHECK(extent_bytes(problem, Operand::a) == uint64_t{2} * (1000 + 5 * 16 + 10));
  CHECK(extent_bytes(problem, Operand::c) == 0);
}

TEST_CASE("bad memory is refused by the operand at fault", "[plan]") {
  const OperandNeeds needs = operand_needs(changed([](Problem& p) {
                                             p.beta = 1;
                                             p.c.layout = Layout::row_major;
                                           }),
                                           64);
  Operands good;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d, Operand::workspace}) {
    good[operand] = {4096 * (1 + static_cast<uint64_t>(operand)), 120};
  }
  CHECK_NOTHROW(validate(needs, good));
  const auto refused = [&](const char* words, Operand operand, Span span) {
    Operands operands = good;
    operands[operand] = span;
    CHECK_THROWS_WITH(validate(needs, operands), ContainsSubstring(words));
  };
  refused("b is null", Operand::b, {0, 120});
  refused("a is too small: it has 119 bytes and needs 120", Operand::a, {4096, 119});
  refused("d's address is not a multiple of 4", Operand::d, {2, 120});
  refused("workspace is too small", Operand::workspace, {1 << 20, 63});
  refused("a overlaps the workspace", Operand::workspace, {4096 + 112, 64});
  refused("a is also the output", Operand::a, good[Operand::d]);
  refused("c is also the output d, but differs", Operand::c, good[Operand::d]);
  refused("overflows", Operand::a, {UINT64_MAX - 1, 120});
}

}  // namespace
}  // namespace anygemm::test
