// i8 by i8: exact sums, and scaled outputs.
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <deque>

#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

TEST_CASE("int8 sums are exact in all four layouts", "[device][int8][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  for (uint32_t bits = 0; bits < 4; ++bits) {
    Problem problem = dense_problem(75, 37, 203, Type::i8, {(bits & 1) != 0, (bits & 2) != 0, bits % 3 == 0});
    for (Kernel kernel : small_kernels(problem)) {
      kernel.a_packed = kernel.b_packed = kernel.family == Family::matrix && bits % 3 != 0;
      check_case(Case(problem, {.offset_elements = {1, 3}}), forcing(kernel));
      Problem aligned = problem;
      pad_strides(aligned, 16);
      check_case(Case(aligned), forcing(kernel));
    }
  }
}

TEST_CASE("an int8 sum past 2^24 loses nothing", "[device][int8]") {
  const MaskedFacts masked(with_dot_product());
  Problem problem = dense_problem(5, 3, 2049, Type::i8);
  problem.alpha = -3;
  problem.beta = 2;
  problem.bias = Bias::per_row;
  Case test_case(problem);
  test_case.fill(Operand::a, [](uint64_t, uint64_t) { return 127.0; });
  test_case.fill(Operand::b, [](uint64_t k, uint64_t) { return k == 0 ? -128.0 : 127.0; });
  for (const Kernel& kernel : small_kernels(problem)) check_case(test_case, forcing(kernel, 3));
}

TEST_CASE("int8 sums are scaled by row and column", "[device][int8][wide]") {
  const MaskedFacts masked(with_dot_product());
  for (const Type output : {Type::f32, Type::f16, Type::i8}) {
    // The wide one is transposed by the planner, and its scales trade places.
    Problem problem =
        output == Type::f16 ? dense_problem(19, 45, 64, Type::i8) : dense_problem(45, 19, 64, Type::i8);
    problem.d.type = problem.c.type = output;
    problem.alpha = 1.0 / 512;
    problem.beta = 0.5;
    problem.has_a_scales = true;
    problem.has_b_scales = output != Type::f32;
    problem.batch_count = {2, 1};
    problem.a.batch_stride[0] = problem.m * problem.k;
    problem.b.batch_stride[0] = problem.n * problem.k;
    problem.d.batch_stride[0] = problem.m * problem.n + 1;
    const Case test_case(problem, {.offset_elements = {0, 0, 1, 3}});
    for (const Kernel& kernel : small_kernels(problem))
      check_case(test_case, forcing(kernel, kernel.family == Family::vector ? 2 : 1));
  }
}

Problem with_scales_and_addends(Problem problem) {
  problem.c.type = problem.d.type = problem.bias_type = Type::f32;
  problem.has_a_scales = problem.has_b_scales = true;
  problem.beta = 2;
  problem.bias = Bias::per_row;
  problem.activation = Activation::relu;
  return problem;
}

TEST_CASE("a group whose k or alpha is zero reads no scales", "[device][int8][experts][range]") {
  const MaskedFacts masked(with_dot_product());
  const Problem usual = with_scales_and_addends(dense_problem(21, 9, 64, Type::i8));
  std::vector problems(3, usual);
  problems[1].k = 0;
  problems[2].alpha = 0;
  for (const Kernel& kernel : small_kernels(usual)) {
    std::deque<Case> cases;
    std::deque<ResidentCase> residents;
    std::vector<Operands> operands;
    for (const Problem& problem : problems) {
      Operands& group = operands.emplace_back(residents.emplace_back(cases.emplace_back(problem)).operands());
      if (!is_used(problem, Operand::a)) group[Operand::a_scales] = group[Operand::b_scales] = {};
    }
    device().run(device().prepare(problems, forcing(kernel)), operands);
    for (const ResidentCase& resident : residents) resident.check_output();
  }
}

TEST_CASE("an expert that does not exist takes no other's scales", "[device][int8][experts][range]") {
  const MaskedFacts masked(with_dot_product());
  const Problem problem = with_scales_and_addends(cases::routed_problem(Type::i8, {3, 2, 5}));
  Case test_case(problem);
  test_case.set_ids([](uint64_t, uint64_t) { return -1; });
  for (const Kernel& kernel : small_kernels(problem)) {
    Case poisoned = test_case;
    for (const Operand scales : {Operand::a_scales, Operand::b_scales})
      poisoned.fill(scales, [](uint64_t, uint64_t) { return std::nan(""); });
    const std::vector<std::byte> output = output_of(poisoned, forcing(kernel));
    CHECK(test_case.verdict(output).passed);
    CHECK(poisoned.verdict(output).passed);
  }
}

}  // namespace
}  // namespace anygemm::test
