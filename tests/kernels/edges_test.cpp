// Every kernel of the catalogue, forced in turn, one element either side of its tile.
#include <array>
#include <catch2/catch_test_macros.hpp>

#include "host/core/arithmetic.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr Majors kAlongK{true, true, true};
constexpr Majors kAcrossK{false, false, false};

void check_edges(const Kernel& kernel, Type type, Majors majors) {
  const Extent tile = kernel.tile();
  // Taller than wide, or the planner would transpose the GEMM and the edges would trade places.
  const uint64_t m = round_up(tile.n + 3, tile.m);
  const uint64_t n = tile.n == 1 ? 2 : tile.n;
  uint64_t seed = 0;
  const auto check = [&](uint64_t rows, uint64_t columns, uint64_t k, bool aligned) {
    Problem problem = dense_problem(rows, columns, k, type, majors);
    pad_strides(problem, 8, aligned ? 8 : 1);
    ++seed;
    CaseOptions options{.seed = seed, .data = seed % 3 == 0 ? Data::random : Data::exact};
    if (!aligned) options.offset_elements = {1, 3, 0, 1, 0};
    check_case(Case(problem, options), forcing(kernel));
  };
  // Each pair of sides meets in all nine ways, aligned and not.
  for (uint64_t i = 0; i < 9; ++i) {
    for (const bool aligned : {true, false}) {
      check(m + i % 3 - 1, n + i / 3 - 1, tile.k + (i + i / 3) % 3 - 1, aligned);
    }
  }
  // A pipelined loop must not read past its last step.
  for (uint64_t steps = 2; steps <= 4; ++steps) check(m + 8, n, steps * tile.k - steps % 2, true);
}

void check_family(Family family, Type type, Majors majors) {
  for (const Kernel& kernel : legal_kernels(family, dense_problem(64, 64, 64, type, majors))) {
    check_edges(kernel, type, majors);
  }
}

TEST_CASE("scalar kernels, operands along k", "[device][edges]") {
  check_family(Family::scalar, Type::f32, kAlongK);
}

TEST_CASE("scalar kernels, operands across k", "[device][edges][exhaustive]") {
  check_family(Family::scalar, Type::f16, kAcrossK);
}

TEST_CASE("vector kernels, operands along k", "[device][edges]") {
  check_family(Family::vector, Type::f16, kAlongK);
}

TEST_CASE("vector kernels, operands across k", "[device][edges]") {
  check_family(Family::vector, Type::f32, kAcrossK);
}

TEST_CASE("f64 kernels", "[device][edges][exhaustive]") {
  require(Feature::float64);
  check_family(Family::scalar, Type::f64, {true, false, false});
  check_family(Family::vector, Type::f64, {true, false, true});
}

TEST_CASE("f16 matrix kernels, operands along k", "[device][edges][exhaustive]") {
  require(Feature::matrix_f16);
  check_family(Family::matrix, Type::f16, kAlongK);
}

TEST_CASE("f16 matrix kernels, operands across k", "[device][edges][exhaustive]") {
  require(Feature::matrix_f16);
  check_family(Family::matrix, Type::f16, kAcrossK);
}

TEST_CASE("bf16 matrix kernels", "[device][edges]") {
  require(Feature::matrix_bf16);
  check_family(Family::matrix, Type::bf16, {true, false, false});
}

TEST_CASE("matrix kernels take other GPUs' shapes", "[device][edges][exhaustive]") {
  require(Feature::flexible_matrix_shapes);
  size_t shapes_run = 0;
  const MatrixShape granule = device().facts().matrix_shapes.front();
  for (const Extent mma_shape :
       {Extent{16, 16, 16}, Extent{16, 8, 16}, Extent{8, 16, 16}, Extent{8, 8, 16}}) {
    if (mma_shape.m % granule.m != 0 || mma_shape.n % granule.n != 0 || mma_shape.k % granule.k != 0)
      continue;
    for (const bool a_packed : {false, true}) {
      const Kernel kernel{.family = Family::matrix,
                          .mma_shape = mma_shape,
                          .grid = {2, 1, 1},
                          .fragments = {1, 2, 2},
                          .a_packed = a_packed,
                          .b_packed = !a_packed};
      check_edges(kernel, Type::f16, {a_packed, true, a_packed});
    }
    ++shapes_run;
  }
  CHECK(shapes_run > 0);
}

TEST_CASE("every load path is right at this subgroup size", "[device][subgroups]") {
  for (const Kernel& kernel : one_of_each_load_path()) check_edges(kernel, Type::f16, {true, false, true});
}

}  // namespace
}  // namespace anygemm::test
