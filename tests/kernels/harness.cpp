#include "tests/kernels/harness.h"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>

#include "host/plan/arithmetic.h"
#include "host/plan/catalogue.h"
#include "host/plan/legality.h"
#include "tests/support/device.h"

namespace anygemm::test {

using namespace host;

Problem dense_problem(uint64_t m, uint64_t n, uint64_t k, Type input, Majors majors) {
  Problem problem{.m = m, .n = n, .k = k};
  problem.a = {.type = input, .layout = majors.a_along_k ? Layout::row_major : Layout::column_major};
  problem.b = {.type = input, .layout = majors.b_along_k ? Layout::column_major : Layout::row_major};
  problem.d = {.type = input == Type::f64 ? input : Type::f32,
               .layout = majors.d_along_m ? Layout::column_major : Layout::row_major};
  problem.c = problem.d;
  problem.bias_type = problem.d.type;
  return problem;
}

void pad_lines(Problem& problem, uint64_t multiple, uint64_t extra) {
  for (const auto& [operand, desc] : {std::pair{Operand::a, &problem.a}, std::pair{Operand::b, &problem.b},
                                      std::pair{Operand::c, &problem.c}, std::pair{Operand::d, &problem.d}}) {
    const MatrixView view = view_of(problem, operand);
    desc->leading_dimension = round_up(std::max(view.row_stride, view.column_stride), multiple) + extra;
  }
}

Type native_type(const Kernel& kernel) {
  if (kernel.family != Family::matrix) return Type::f32;
  return kernel.unit_type == UnitType::f16 ? Type::f16 : Type::bf16;
}

std::vector<Kernel> legal_kernels(Family family, const Problem& problem) {
  const DeviceFacts& facts = device().facts();
  std::vector<Kernel> kernels = catalogue(facts);
  std::erase_if(kernels, [&](const Kernel& kernel) {
    return kernel.family != family || !why_illegal(kernel, Product(problem), Target(facts)).empty();
  });
  REQUIRE(!kernels.empty());
  return kernels;
}

std::vector<Kernel> one_of_each_route() {
  std::vector<Kernel> kernels{parse_kernel("scalar-u4x4x4-w8x4x1-r1x2x2-s1-b2").kernel,
                              parse_kernel("vector-u1x1x4-w4x1x8-r4x2x1-s2-b1").kernel};
  const Problem problem = dense_problem(64, 64, 64, Type::f16);
  if (!has(Feature::matrix_f16) || quirks_for(device().facts()).avoid_matrix_units) return kernels;
  Kernel matrix = legal_kernels(Family::matrix, problem).front();
  matrix.workers = {2, 1, 2};
  matrix.repeat = {2, 2, 1};
  matrix.stages = 2;
  matrix.buffers = 2;
  for (const bool packed : {false, true}) {
    matrix.a_packed = packed;
    matrix.b_packed = packed;
    kernels.push_back(matrix);
  }
  return kernels;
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
  Device& gpu = device();
  std::array<Buffer, host::kOperandCount> buffers;
  const auto buffer_of = [&](Operand operand) -> Buffer& { return buffers.at(static_cast<size_t>(operand)); };
  const Operands operands = test_case.operands_at([&](Operand operand) {
    buffer_of(operand) = gpu.allocate(test_case.bytes(operand).size());
    gpu.upload(buffer_of(operand), 0, test_case.bytes(operand));
    return buffer_of(operand).address();
  });
  gpu.run(gpu.prepare(test_case.problem(), options), operands);
  std::vector<std::byte> output(test_case.bytes(Operand::d).size());
  gpu.download(buffer_of(Operand::d), 0, output);
  return output;
}

}  // namespace anygemm::test
