// Software pipelining, scheduling barriers, and packed B copied through shared memory.
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/mma.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

Kernel pipelined(Kernel kernel, uint32_t pipelined_at) {
  kernel.stages = 2;
  kernel.pipelined_at = pipelined_at;
  return kernel;
}

Kernel matrix_kernel(uint32_t k) {
  return {.family = Family::matrix,
          .mma_shape = main_mma_shape(device().facts(), MmaType::f16).value_or(Extent()),
          .grid = {2, 2, 1},
          .fragments = {1, 2, k}};
}

// From less than one step to several, whole and in slices of a few steps.
void check_lengths(const Kernel& kernel, const std::function<Problem(uint64_t k)>& problem_at,
                   uint64_t block = 1) {
  const uint64_t step = std::max<uint64_t>(kernel.tile().k, block);
  for (const uint64_t k : {step, 2 * step, 3 * step + block, 8 * step}) {
    CAPTURE(name_of(kernel), k);
    const Case test_case(problem_at(k), {.data = Data::exact});
    check_case(test_case, forcing(kernel));
    if (k < 8 * step) continue;
    PlanOptions sliced = forcing(kernel);
    sliced.slice_seconds = 1e-9;
    check_case(test_case, sliced);
  }
}

TEST_CASE("the scalar kernel is right wherever it stores the next step to shared memory", "[device]") {
  const Kernel plain{.mma_shape = {4, 4, 4}, .grid = {8, 8, 1}, .fragments = {1, 1, 2}};
  for (const uint32_t pipelined_at : {1U, 2U})
    check_lengths(pipelined(plain, pipelined_at),
                  [](uint64_t k) { return dense_problem(45, 37, k, Type::f32); });
}

TEST_CASE("the matrix kernel is right with software pipelining and with B copied", "[device]") {
  require(Feature::matrix_f16);
  Kernel copying = matrix_kernel(3);
  copying.a_packed = copying.b_packed = copying.b_copied = true;
  for (const Kernel& kernel : {pipelined(matrix_kernel(2), 1), pipelined(copying, 2)})
    check_lengths(kernel, [](uint64_t k) { return dense_problem(75, 37, k, Type::f16); });
}

// Such a kernel reads packed A by offsets from one cursor, even past the last rows and the end of k.
TEST_CASE("the matrix kernel is right with a scheduling barrier", "[device]") {
  require(Feature::matrix_f16);
  Kernel kernel = pipelined(matrix_kernel(4), 1);
  kernel.fragments.m = 2;
  kernel.a_packed = true;
  for (const auto& [quarters, grid_k] : {std::pair{2U, 1U}, {kMaxSchedulingBarrier, 2U}}) {
    kernel.pipelined_at = quarters == kMaxSchedulingBarrier ? 0 : 1;
    kernel.scheduling_barrier = quarters;
    kernel.grid = {2, 2 / grid_k, grid_k};
    check_lengths(kernel, [](uint64_t k) { return dense_problem(75, 37, k, Type::f16); });
  }
}

TEST_CASE("packed weights are right with software pipelining", "[device][wide]") {
  require(Feature::matrix_f16);
  Kernel kernel = pipelined(matrix_kernel(8), 1);
  kernel.a_packed = kernel.b_packed = kernel.b_copied = true;
  for (const uint64_t k : {256, 1280}) {
    kernel.scheduling_barrier = k == 256 ? 0 : 3;
    const Case test_case(layer_problem(64, 37, k, Type::q4_k, {.f16 = true}), {.data = Data::exact});
    ResidentCase resident(test_case);
    resident.pack(Operand::a);
    resident.check_run(forcing(kernel, k == 256 ? 1 : 3));
  }
}

}  // namespace
}  // namespace anygemm::test
