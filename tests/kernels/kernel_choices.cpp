#include "tests/kernels/kernel_choices.h"

#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/catalogue.h"
#include "host/ops/gemm/legality.h"

namespace anygemm::test {

using namespace host;

std::vector<Kernel> legal_kernels(Family family, const Problem& problem) {
  const Target target(device().facts());
  const Gemm gemm(problem, target);
  std::vector<Kernel> kernels = catalogue(gemm, target);
  std::erase_if(kernels, [&](const Kernel& kernel) {
    return kernel.family != family || !why_illegal(kernel, gemm, target).empty();
  });
  REQUIRE(!kernels.empty());
  return kernels;
}

std::optional<Kernel> small_kernel(Family family, const Problem& problem) {
  const Target target(device().facts());
  const Kernel kernel = cases::small_kernel(family, problem, target.facts);
  if (!why_illegal(kernel, Gemm(problem, target), target).empty()) return std::nullopt;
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

std::vector<Kernel> one_of_each_load_path() {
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

Problem quantized_problem_for(Family family, uint64_t m, uint64_t n, uint64_t k, Type format) {
  return layer_problem(
      m, n, k, format,
      {.f16 = family == Family::matrix, .int8 = family == Family::dot || family == Family::dot_matrix});
}

DeviceFacts with_dot_product() {
  DeviceFacts facts = device().facts();
  facts.int8_dot_product = facts.int8_dot_product || on_software_driver();
  return facts;
}

}  // namespace anygemm::test
