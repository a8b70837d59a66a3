// Routed GEMMs, whose expert ids only the device sees, and grouped GEMMs of many shapes in one launch.
#include <catch2/catch_test_macros.hpp>
#include <deque>

#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;
using cases::Layer;
using cases::routed_problem;

TEST_CASE("any number of experts and tokens", "[device][experts]") {
  for (const Kernel& kernel : small_kernels(routed_problem(Type::f16, {1, 1, 1}))) {
    for (const Layer layer :
         {Layer{128, 8, 513}, Layer{513, 2, 40, 2}, Layer{2100, 4, 9, 2}, Layer{1, 1, 1}}) {
      check_case(Case(routed_problem(Type::f16, layer), {.data = Data::exact}), forcing(kernel));
    }
  }
}

TEST_CASE("ids may crowd, repeat, and stray out of range", "[device][experts]") {
  for (const Kernel& kernel : small_kernels(routed_problem(Type::f16, {1, 1, 1}))) {
    Case crowded(routed_problem(Type::f16, {6, 2, 70}), {.data = Data::exact});
    crowded.set_ids([](uint64_t, uint64_t) { return 4; });
    check_case(crowded, forcing(kernel));

    Problem problem = routed_problem(Type::f16, {6, 4, 9, 4});
    problem.bias = Bias::per_row;
    problem.beta = 1;
    Case stray(problem, {.data = Data::exact, .d_is_c = true, .offset_elements = {0, 1}});
    constexpr std::array kIds{0, 5, 6, -1, INT32_MAX, INT32_MIN, 3};
    stray.set_ids([&](uint64_t slot, uint64_t token) { return kIds.at((slot + 4 * token) % kIds.size()); });
    check_case(stray, forcing(kernel, 2));
  }
}

TEST_CASE("quantized experts, unpacked and packed", "[device][experts][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  for (const Type format : {Type::q4_k, Type::w4}) {
    Problem problem = routed_problem(format, {5, 2, 23});
    problem.narrowing = {.f16 = true, .int8 = true};
    const Case test_case(problem, {.stray_ids = true});
    for (const Kernel& kernel : small_kernels(problem)) check_case(test_case, forcing(kernel));
    ResidentCase resident(test_case);
    resident.pack(Operand::a);
    CHECK(resident.unpacks_to_same_bytes(Operand::a));
    resident.check_run();
  }
}

TEST_CASE("routed batches of several columns, and of one column a tile", "[device][experts]") {
  Problem wide = routed_problem(Type::f32, {3, 2, 4});
  wide.n = 3;
  wide.b.batch_stride = {0, wide.k * wide.n};
  wide.d.batch_stride = {wide.m * wide.n, 2 * wide.m * wide.n};
  check_case(Case(wide, {.stray_ids = true}));
  check_case(Case(routed_problem(Type::f32, {3, 2, 4}), {.stray_ids = true}),
             forcing(parse_kernel("vector-u1x1x4-w4x1x8-r2x1x1-b1").kernel));
}

void check_groups(const Problem& common, const PlanOptions& options, bool packed) {
  constexpr std::array<std::array<uint64_t, 3>, 6> kShapes{
      {{80, 33, 512}, {0, 4, 256}, {1, 1, 256}, {16, 70, 768}, {9, 9, 0}, {48, 2, 256}}};
  std::deque<Case> cases;
  std::deque<ResidentCase> residents;
  std::vector<Problem> problems;
  std::vector<Operands> operands;
  for (const auto& [m, n, k] : kShapes) {
    if (packed && (m % 16 != 0 || m * k == 0)) continue;
    Problem problem = common;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.alpha = static_cast<double>(1 + cases.size());
    problem.beta = static_cast<double>(cases.size() % 2);
    pad_strides(problem, 1, cases.size() % 2);
    ResidentCase& resident =
        residents.emplace_back(cases.emplace_back(problem, CaseOptions{.seed = cases.size() + 1}));
    if (packed) resident.pack(Operand::a);
    problems.push_back(resident.problem());
    operands.push_back(resident.operands());
  }
  device().run(device().prepare(problems, options), operands);
  for (const ResidentCase& resident : residents) resident.check_output();
}

TEST_CASE("groups of different shapes in one launch", "[device][experts][wide]") {
  Problem dense = dense_problem(8, 8, 256, Type::f16, {true, false, false});
  dense.bias = Bias::per_column;
  for (const Kernel& kernel : small_kernels(dense))
    check_groups(dense, forcing(kernel, kernel.family == Family::vector ? 2 : 1), false);
  const Problem quantized = layer_problem(8, 8, 256, Type::w4, {.f16 = true});
  check_groups(quantized, {}, false);
  check_groups(quantized, {}, true);
}

}  // namespace
}  // namespace anygemm::test
