// Types, layouts, batches and epilogues on every load path, and seeded random problems.
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

TEST_CASE("every layout", "[device][exhaustive]") {
  for (const Kernel& kernel : one_of_each_load_path()) {
    for (uint32_t bits = 1; bits < 7; ++bits) {
      const Majors majors{(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
      check_case(Case(dense_problem(72, 40, 88, Type::f16, majors), {.seed = bits}), forcing(kernel));
    }
  }
}

TEST_CASE("mixed input and output types", "[device][exhaustive]") {
  struct Types {
    Type a, b, d;
  };
  for (const Kernel& kernel : one_of_each_load_path()) {
    for (const Types types :
         {Types{Type::f16, Type::f32, Type::f16}, Types{Type::bf16, Type::f32, Type::bf16}}) {
      Problem problem = dense_problem(67, 35, 50, types.a, {true, false, types.d == Type::f16});
      problem.b.type = types.b;
      problem.d.type = types.d;
      problem.narrowing.f16 = kernel.family == Family::matrix;
      check_case(Case(problem, {.offset_elements = {1, 1, 0, 1, 0}}), forcing(kernel));
      pad_strides(problem, 8);
      check_case(Case(problem, {.data = Data::exact}), forcing(kernel));
    }
  }
}

TEST_CASE("epilogues, in the kernel and after split-K", "[device][exhaustive]") {
  for (const Kernel& kernel : one_of_each_load_path()) {
    for (const Activation activation : {Activation::relu, Activation::gelu, Activation::silu}) {
      const bool is_gelu = activation == Activation::gelu;
      Problem problem = dense_problem(45, 21, 130, Type::f16, {true, true, activation != Activation::silu});
      problem.alpha = 0.125;
      problem.beta = -1.5;
      problem.activation = activation;
      problem.bias = is_gelu ? Bias::per_column : Bias::per_row;
      problem.bias_type = is_gelu ? Type::bf16 : Type::f32;
      problem.c = {.type = Type::f16, .layout = Layout::row_major};
      const Case test_case(problem,
                           {.d_is_c = activation == Activation::silu, .offset_elements = {0, 0, 1, 1, 1}});
      check_case(test_case, forcing(kernel));
      check_case(test_case, forcing(kernel, 3));
    }
  }
}

TEST_CASE("f64 activations keep f64's accuracy", "[device]") {
  require(Feature::float64);
  for (const Activation activation : {Activation::gelu, Activation::silu}) {
    Problem problem = dense_problem(801, 1, 1, Type::f64);
    problem.activation = activation;
    Case test_case(problem);
    test_case.fill(Operand::a, [](uint64_t row, uint64_t) { return (static_cast<double>(row) - 400) / 32; });
    test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1.0; });
    check_case(test_case);
  }
}

TEST_CASE("two batch axes, with gaps and broadcast by division", "[device][exhaustive]") {
  for (const Kernel& kernel : one_of_each_load_path()) {
    Problem problem = dense_problem(37, 19, 70, Type::f16);
    problem.batch_count = {6, 3};
    problem.beta = 1;
    problem.a.batch_stride = {2600, 5209};
    problem.a.batch_divisor = {3, 2};
    problem.b.batch_stride = {1333, 0};
    problem.c.batch_stride = {0, 711};
    problem.d.batch_stride = {2200, 705};
    const Case test_case(problem, {.data = Data::exact});
    check_case(test_case, forcing(kernel));
    check_case(test_case, forcing(kernel, 2));
  }
}

// The planner's choice for one seed in three; for the others any legal kernel and split.
void check_random_problems(uint64_t first_seed, uint64_t count) {
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    CAPTURE(seed);
    const Case test_case(random_problem(seed, {.f64 = has(Feature::float64)}), random_case_options(seed));
    std::vector<Candidate> legal = rank_candidates(test_case.problem(), device().facts());
    std::erase_if(legal, [](const Candidate& candidate) { return !candidate.rejection.empty(); });
    REQUIRE(!legal.empty());
    const Kernel kernel = parse_kernel(legal[seed * 7919 % legal.size()].kernel).kernel;
    check_case(test_case, seed % 3 == 0 ? PlanOptions{} : forcing(kernel, 1 + seed % 4));
  }
}

TEST_CASE("random problems, first set", "[device][random][exhaustive]") { check_random_problems(1, 30); }
TEST_CASE("random problems, second set", "[device][random][exhaustive]") { check_random_problems(101, 30); }
TEST_CASE("random problems, third set", "[device][random][exhaustive]") { check_random_problems(201, 30); }

}  // namespace
}  // namespace anygemm::test
