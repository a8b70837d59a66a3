// Tiles whose C and D move four elements at a time, beside those in which one of the two cannot.
#include <catch2/catch_test_macros.hpp>

#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

void check_whole_quads(Type input, Type c, Type d, bool is_d_row_major) {
  Problem problem = dense_problem(44, 20, 40, input, {true, false, is_d_row_major});
  problem.beta = 2;
  problem.d.type = d;
  problem.c = problem.d;
  problem.c.type = c;
  for (Kernel kernel : small_kernels(problem)) {
    if (kernel.family == Family::vector || kernel.family == Family::dot) continue;
    if (kernel.family == Family::scalar) {
      kernel.stages = 2;
      kernel.pipelined_at = 1;
    }
    check_case(Case(problem, {.data = Data::exact}), forcing(kernel));
    check_case(Case(problem, {.data = Data::exact, .offset_elements = {0, 0, 2, 0}}), forcing(kernel));
    check_case(Case(problem, {.data = Data::exact, .offset_elements = {0, 0, 0, 2}}), forcing(kernel));
    if (c == d) check_case(Case(problem, {.data = Data::exact, .d_is_c = true}), forcing(kernel));
  }
}

TEST_CASE("whole quads of f32", "[device]") { check_whole_quads(Type::f16, Type::f32, Type::f32, false); }

TEST_CASE("whole quads of the other types", "[device][wide]") {
  check_whole_quads(Type::f16, Type::bf16, Type::f16, true);
  check_whole_quads(Type::i8, Type::i32, Type::i32, true);
  check_whole_quads(Type::i8, Type::i8, Type::i8, false);
  if (has(Feature::float64)) check_whole_quads(Type::f64, Type::f64, Type::f64, false);
}

}  // namespace
}  // namespace anygemm::test
