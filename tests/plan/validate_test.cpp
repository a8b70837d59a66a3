// Tests that bad problems and bad operands are refused by the field at fault.
#include "host/ops/gemm/validate.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <functional>

#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "tests/support/case.h"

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

TEST_CASE("k is whole blocks and whole groups", "[plan]") {
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type)) continue;
    CAPTURE(format.name);
    const uint64_t k = uint64_t{3} * format.length;
    CHECK_NOTHROW(validate(quantized_problem(4, 4, k, format.type)));
    CHECK_THROWS_WITH(validate(quantized_problem(4, 4, k + format.length / 2, format.type)),
                      ContainsSubstring("not a whole number of " + std::string(format.name) + " blocks"));
  }
  Problem problem = quantized_problem(4, 4, 96, Type::w4);
  problem.groups.size = 64;
  CHECK_THROWS_WITH(validate(problem), ContainsSubstring("k is 96") && ContainsSubstring("groups of 64"));
}

TEST_CASE("packing refuses what it cannot do", "[plan]") {
  const DeviceFacts facts{.int8_dot_product = true};
  const auto refused = [&](const char* words, const Problem& problem, Operand operand, Direction direction) {
    CHECK_THROWS_WITH(make_packing_plan(problem, operand, direction, facts), ContainsSubstring(words));
  };
  Problem problem = quantized_problem(16, 4, 64, Type::q4_0);
  refused("d cannot be packed", problem, Operand::d, Direction::pack);
  refused("k is 48", quantized_problem(16, 4, 48, Type::q4_0), Operand::a, Direction::pack);
  refused("too large to pack", dense_problem(kMaxDimension, 1, 1 << 20, Type::f16), Operand::a,
          Direction::pack);
  CHECK_NOTHROW(make_packing_plan(problem, Operand::b, Direction::unpack, facts));
  problem.narrowing.int8 = true;
  refused("cannot be unpacked", problem, Operand::b, Direction::unpack);
  problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  for (const Direction direction : {Direction::pack, Direction::unpack})
    refused("a.packing is set", problem, Operand::a, direction);
  CHECK_THROWS_WITH(validate(changed([](Problem& p) { p.d.packing = Packing::plain; })),
                    ContainsSubstring("d is packed"));
}

TEST_CASE("a grouped GEMM names the group at fault", "[plan]") {
  const auto plan_with = [](const std::function<void(Problem&)>& change) {
    const std::array groups{dense_problem(3, 9, 5, Type::f16), changed(change)};
    return make_plan(groups, {});
  };
  const auto refused = [&](const char* words, const std::function<void(Problem&)>& change) {
    CHECK_THROWS_WITH(plan_with(change), ContainsSubstring("group 1") && ContainsSubstring(words));
  };
  CHECK(plan_with([](Problem& p) { p.alpha = p.beta = 2; }).later_groups.size() == 1);
  refused("a.leading_dimension is 9", [](Problem& p) { p.a.leading_dimension = 9; });
  refused("batches or routing", [](Problem& p) { p.routing.experts = 2; });
  refused("batches or routing", [](Problem& p) {
    p.batch_count = {2, 1};
    p.d.batch_stride[0] = 24;
  });
  refused("packing of a", [](Problem& p) { p.a.type = Type::bf16; });
  refused("packing of b", [](Problem& p) { p.b.layout = Layout::row_major; });
  refused("layout of c", [](Problem& p) { p.c.type = Type::f16; });
  refused("layout of d", [](Problem& p) { p.d.layout = Layout::row_major; });
  refused("bias or activation", [](Problem& p) { p.activation = Activation::relu; });
  refused("narrowing", [](Problem& p) { p.narrowing.bf16 = true; });
  refused("scales", [](Problem& p) { p.groups.size = 64; });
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
