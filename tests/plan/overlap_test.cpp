// An output that shares a byte with another operand is refused, and one that only interleaves with it is not.
#include "host/plan/overlap.h"
#include "host/ops/gemm/validate.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>
#include <set>
#include <vector>

#include "host/core/error.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/ops/update/update.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

constexpr uint64_t kBase = uint64_t{1} << 32U;

// Each operand far from the others, with room to spare.
Operands far_apart() {
  Operands operands;
  for (size_t index = 0; index < kOperandCount; ++index)
    operands.spans.at(index) = {kBase * (2 + index), kBase};
  return operands;
}

Span at_float(uint64_t index) { return {kBase + sizeof(float) * index, kBase}; }

template <typename Check>
bool is_refused(const Check& check) {
  try {
    check();
  } catch (const Error&) {
    return true;
  }
  return false;
}

std::set<uint64_t> bytes_of_matrix(const Problem& problem, Operand operand, uint64_t address) {
  const MatrixView view = view_of(problem, operand);
  const uint64_t size = element_bytes(view.type);
  std::set<uint64_t> bytes;
  for (uint64_t batch = 0; batch < problem.batch_count[0] * problem.batch_count[1]; ++batch) {
    const uint64_t first = view.batch_offset(batch % problem.batch_count[0], batch / problem.batch_count[0]);
    for (uint64_t element = 0; element < view.rows * view.columns; ++element) {
      const uint64_t index =
          first + element % view.rows * view.row_stride + element / view.rows * view.column_stride;
      for (uint64_t byte = 0; byte < size; ++byte) bytes.insert(address + index * size + byte);
    }
  }
  return bytes;
}

bool intersect(const std::set<uint64_t>& x, const std::set<uint64_t>& y) {
  return std::ranges::any_of(x, [&](uint64_t byte) { return y.contains(byte); });
}

class Dice {
 public:
  uint64_t below(uint64_t end) { return engine_() % end; }
  Layout layout() { return below(2) == 0 ? Layout::row_major : Layout::column_major; }
  uint64_t leading_dimension() { return below(4) == 0 ? 0 : 4 + below(9); }

 private:
  std::mt19937_64 engine_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

TEST_CASE("A and D are refused exactly when they share a byte", "[plan]") {
  Dice dice;
  std::array<int, 2> outcomes{};
  for (int trial = 0; trial < 5000; ++trial) {
    Problem problem{.m = 1 + dice.below(4),
                    .n = 1 + dice.below(4),
                    .k = 1 + dice.below(4),
                    .batch_count = {1 + dice.below(3), 1 + dice.below(2)}};
    for (MatrixDesc* desc : {&problem.a, &problem.d}) {
      *desc = {.type = dice.below(2) == 0 ? Type::f32 : Type::f16,
               .layout = dice.layout(),
               .leading_dimension = dice.leading_dimension(),
               .batch_stride = {dice.below(60), dice.below(200)}};
    }
    problem.a.batch_divisor[0] = 1 + dice.below(2);
    if (is_refused([&] { validate(problem); })) continue;
    Operands operands = far_apart();
    operands[Operand::a] = at_float(dice.below(40));
    operands[Operand::d] = at_float(dice.below(40));
    const bool shares = intersect(bytes_of_matrix(problem, Operand::a, operands[Operand::a].address),
                                  bytes_of_matrix(problem, Operand::d, operands[Operand::d].address));
    CAPTURE(trial);
    REQUIRE(is_refused([&] { validate(operand_needs(problem), operands); }) == shares);
    ++outcomes.at(shares ? 1 : 0);
  }
  CHECK(std::ranges::min(outcomes) > 500);
}

TEST_CASE("every input, and the marks, must lie apart from D", "[plan]") {
  const OperandNeeds needs = operand_needs({.m = 8,
                                            .n = 8,
                                            .k = 8,
                                            .a = {.type = Type::i8},
                                            .b = {.type = Type::i8},
                                            .beta = 1,
                                            .bias = Bias::per_row,
                                            .has_a_scales = true,
                                            .has_b_scales = true,
                                            .routing = {.experts = 2}});
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::bias, Operand::a_scales,
                                Operand::b_scales, Operand::ids, Operand::marks}) {
    CAPTURE(operand_name(operand));
    Operands operands = far_apart();
    operands[Operand::d] = at_float(0);
    operands[operand] = at_float(63);
    CHECK_THROWS_WITH(validate(needs, operands),
                      ContainsSubstring("overlaps") && ContainsSubstring(std::string(operand_name(operand))));
    operands[operand] = at_float(64);
    CHECK_NOTHROW(validate(needs, operands));
  }
}

TEST_CASE("blocks of one large matrix may be the operands, as in LU's update", "[plan]") {
  constexpr uint64_t kSide = 20000;
  const MatrixDesc block{.leading_dimension = kSide};
  const OperandNeeds needs = operand_needs(
      {.m = kSide - 64, .n = kSide - 64, .k = 64, .a = block, .b = block, .c = block, .d = block, .beta = 1});
  Operands operands = far_apart();
  operands[Operand::a] = at_float(64 * kSide);
  operands[Operand::b] = at_float(64);
  operands[Operand::c] = operands[Operand::d] = at_float(64 * kSide + 64);
  CHECK_NOTHROW(validate(needs, operands));
  operands[Operand::a] = at_float(64 * kSide + 1);
  CHECK_THROWS_WITH(validate(needs, operands), ContainsSubstring("a overlaps d"));
}

TEST_CASE("a vector may lie beside the updated elements, but not among them", "[plan]") {
  const auto refuses_x_at = [](Triangle triangle, uint64_t index, int64_t increment) {
    const Update update{
        .m = 4, .n = 4, .triangle = triangle, .leading_dimension = 8, .x_increment = increment};
    Operands operands = far_apart();
    operands[Operand::d] = at_float(0);
    operands[Operand::a] = at_float(index);
    return is_refused([&] { validate(make_update_plan(update, {}).needs, operands); });
  };
  CHECK_FALSE(refuses_x_at(Triangle::both, 4, -8));
  CHECK(refuses_x_at(Triangle::both, 3, -8));
  CHECK_FALSE(refuses_x_at(Triangle::lower, 1, 1));
  CHECK(refuses_x_at(Triangle::upper, 1, 1));
}

TEST_CASE("packing and unpacking refuse to write over their own data", "[plan]") {
  Problem problem{.m = 8, .n = 1, .k = 8};
  for (const Direction direction : {Direction::pack, Direction::unpack}) {
    Operands operands = far_apart();
    operands[Operand::a] = at_float(0);
    operands[Operand::d] = at_float(60);
    CHECK_THROWS_WITH(validate(make_packing_plan(problem, Operand::a, direction, {}).plan.needs, operands),
                      ContainsSubstring("a overlaps d"));
  }
  problem.batch_count[0] = 2;
  problem.a.batch_stride[0] = 8;
  CHECK_NOTHROW(make_packing_plan(problem, Operand::a, Direction::pack, {}));
  CHECK_THROWS_WITH(make_packing_plan(problem, Operand::a, Direction::unpack, {}),
                    ContainsSubstring("a.batch_stride makes batches of the output overlap"));
}

struct Launch {
  std::vector<Problem> problems;
  std::vector<Operands> operands;

  void check() const {
    Plan plan{.needs = operand_needs(problems.front())};
    for (const Problem& problem : std::span(problems).subspan(1))
      plan.later_groups.push_back(operand_needs(problem));
    check_groups_are_apart(plan, [&](size_t group) { return operands.at(group); });
  }
};

TEST_CASE("groups are refused exactly when one touches another's D", "[plan]") {
  Dice dice;
  std::array<int, 2> outcomes{};
  for (int trial = 0; trial < 2000; ++trial) {
    Launch groups;
    std::vector<std::set<uint64_t>> inputs;
    std::vector<std::set<uint64_t>> outputs;
    const uint64_t count = 2 + dice.below(7);
    for (uint64_t group = 0; group < count; ++group) {
      const Problem& problem = groups.problems.emplace_back(
          Problem{.m = 1 + dice.below(4),
                  .n = 1 + dice.below(3),
                  .k = 1 + dice.below(3),
                  .a = {.leading_dimension = 8 * dice.below(4)},
                  .d = {.leading_dimension = trial % 2 == 0 ? 24 : 3 * dice.leading_dimension()}});
      Operands& operands = groups.operands.emplace_back(far_apart());
      for (const Operand operand : {Operand::a, Operand::d}) {
        operands[operand] = at_float(dice.below(60 * count));
        (operand == Operand::a ? inputs : outputs)
            .push_back(bytes_of_matrix(problem, operand, operands[operand].address));
      }
    }
    bool touches = false;
    for (size_t x = 0; x < count; ++x) {
      for (size_t y = 0; y < count; ++y)
        touches =
            touches || (x != y && (intersect(inputs[x], outputs[y]) || intersect(outputs[x], outputs[y])));
    }
    CAPTURE(trial);
    REQUIRE(is_refused([&] { groups.check(); }) == touches);
    ++outcomes.at(touches ? 1 : 0);
  }
  CHECK(std::ranges::min(outcomes) > 100);
}

// A search that took quadratic time would run out of steps before it reached the last groups.
TEST_CASE("one shared element is found among many blocks of one matrix", "[plan][sweep]") {
  constexpr uint64_t kCount = 40000;
  for (const uint64_t across : {uint64_t{1}, uint64_t{200}, kCount}) {
    CAPTURE(across);
    const uint64_t stride = 4 * across;
    Launch groups{std::vector(kCount, Problem{.m = 4, .n = 4, .k = 4, .d = {.leading_dimension = stride}}),
                  std::vector(kCount, far_apart())};
    for (uint64_t group = 0; group < kCount; ++group)
      groups.operands[group][Operand::d] = at_float(group / across * 4 * stride + group % across * 4);
    CHECK_NOTHROW(groups.check());
    groups.operands.back()[Operand::d].address -= sizeof(float);
    CHECK_THROWS_WITH(groups.check(), ContainsSubstring("group 39998: d overlaps d of group 39999"));
  }
}

}  // namespace
}  // namespace anygemm::test
