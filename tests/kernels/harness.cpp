#include "tests/kernels/harness.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "host/plan/arithmetic.h"
#include "host/plan/catalogue.h"
#include "host/plan/legality.h"
#include "host/plan/units.h"
#include "tests/kernels/resident_case.h"
#include "tests/support/device.h"

namespace anygemm::test {

using namespace host;

Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, Type input, Majors majors) {
  Problem problem{.m = m, .n = n, .k = k};
  problem.a = {.type = input, .layout = majors.a_along_k ? Layout::row_major : Layout::column_major};
  problem.b = {.type = input, .layout = majors.b_along_k ? Layout::column_major : Layout::row_major};
  problem.d = {.type = input == Type::i8 ? Type::i32 : (input == Type::f64 ? input : Type::f32),
               .layout = majors.d_along_m ? Layout::column_major : Layout::row_major};
  problem.c = problem.d;
  problem.bias_type = problem.d.type;
  return problem;
}

void pad_lines(Problem& problem, uint64_t multiple, uint64_t extra) {
  for (const auto& [operand, desc] : {std::pair{Operand::a, &problem.a}, std::pair{Operand::b, &problem.b},
                                      std::pair{Operand::c, &problem.c}, std::pair{Operand::d, &problem.d}}) {
    const MatrixView view = view_of(problem, operand);
    const uint64_t block = info(desc->type).length;
    desc->leading_dimension =
        round_up(std::max(view.row_stride, view.column_stride), multiple * block) + extra * block;
  }
}

Problem quantized_problem(uint64_t m, uint64_t n, uint64_t k, Type format) {
  Problem problem = dense_problem(m, n, k, Type::f32);
  problem.a.type = format;
  problem.groups = {
      .size = 32, .scale_type = format == Type::w4 ? Type::f16 : Type::bf16, .has_zeros = format == Type::w4};
  return problem;
}

std::vector<Kernel> legal_kernels(Family family, const Problem& problem) {
  const Target target(device().facts());
  const Product product(problem, target);
  std::vector<Kernel> kernels = catalogue(product, target);
  std::erase_if(kernels, [&](const Kernel& kernel) {
    return kernel.family != family || !why_illegal(kernel, product, target).empty();
  });
  REQUIRE(!kernels.empty());
  return kernels;
}

std::optional<Kernel> small_kernel(Family family, const Problem& problem) {
  const Target target(device().facts());
  const Product product(problem, target);
  const bool quantized = is_quantized(problem.a.type);
  Kernel kernel{.family = family,
                .unit = {4, 4, family == Family::dot ? 32U : 4U},
                .workers = {8, 4, 1},
                .repeat = {1, 1, 2},
                .buffers = 2};
  if (family == Family::scalar && quantized) kernel.repeat.k = 8;
  if (family == Family::vector)
    kernel = {
        .family = family, .unit = {1, 1, quantized ? 32U : 4U}, .workers = {4, 1, 8}, .repeat = {2, 2, 1}};
  if (family == Family::matrix) {
    const UnitType type = problem.a.type == Type::i8 ? UnitType::int8 : UnitType::f16;
    kernel = {.family = family,
              .unit_type = type,
              .unit = main_unit(target.facts, type).value_or(Extent{}),
              .workers = {2, 1, 2},
              .repeat = {quantized ? 1U : 2U, 2, quantized ? 4U : 2U},
              .buffers = quantized ? 2U : 1U,
              .a_packed = product.a.is_in_fragments(),
              .b_packed = product.b.is_in_fragments()};
  }
  if (!why_illegal(kernel, product, target).empty()) return std::nullopt;
  return kernel;
}

std::vector<Kernel> small_kernels(const Problem& problem) {
  std::vector<Kernel> kernels;
  for (const Family family : {Family::scalar, Family::vector, Family::dot, Family::matrix}) {
    if (const std::optional<Kernel> kernel = small_kernel(family, problem)) kernels.push_back(*kernel);
  }
  REQUIRE(!kernels.empty());
  return kernels;
}

std::vector<Kernel> one_of_each_route() {
  std::vector<Kernel> kernels{parse_kernel("scalar-u4x4x4-w8x4x1-r1x2x2-b2").kernel,
                              parse_kernel("vector-u1x1x4-w4x1x8-r4x2x1-b1").kernel};
  const Problem problem = dense_problem(64, 64, 64, Type::f16);
  const std::optional<Kernel> small = small_kernel(Family::matrix, problem);
  if (!small) return kernels;
  Kernel matrix = *small;
  for (const bool packed : {false, true}) {
    matrix.a_packed = packed;
    matrix.b_packed = packed;
    kernels.push_back(matrix);
  }
  return kernels;
}

DeviceFacts with_dot_product() {
  DeviceFacts facts = device().facts();
  facts.int8_dot_product = facts.int8_dot_product || on_software_driver();
  return facts;
}

PlanOptions forcing(const Kernel& kernel, uint32_t split) {
  return {.forced_kernel = name_of({kernel, split})};
}

void check_case(const Case& test_case, const PlanOptions& options) {
  const Verdict verdict = run_case(test_case, options);
  INFO(options.forced_kernel);
  INFO(verdict.message);
  CHECK(verdict.passed);
}

std::vector<std::byte> output_of(const Case& test_case, const PlanOptions& options) {
  const ResidentCase resident(test_case);
  resident.run(options);
  return resident.output();
}

}  // namespace anygemm::test
