// GEMMs that meet a limit of the device, the driver or the caller.
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

TEST_CASE("slices, a load limit and a small workspace change no bit", "[device][wide]") {
  Problem problem = dense_problem(150, 70, 700, Type::f16);
  problem.beta = 0.5;
  const Case test_case(problem, {.d_is_c = true});
  for (const Kernel& kernel : one_of_each_load_path()) {
    for (const uint32_t split : {1U, 3U}) {
      const PlanOptions whole = forcing(kernel, split);
      CAPTURE(whole.forced_kernel);
      const std::vector<std::byte> expected = output_of(test_case, whole);
      REQUIRE(test_case.verdict(expected).passed);

      PlanOptions limited = whole;
      limited.load_percent = 1;
      CHECK((output_of(test_case, limited) == expected));

      limited = whole;
      limited.workspace_limit = least_workspace_bytes(problem, device().facts(), whole);
      CHECK((output_of(test_case, limited) == expected));
    }
  }
}

TEST_CASE("stopping and resuming along k changes no bit", "[device][exhaustive]") {
  // Wide inputs leave room in the workspace, which keeps to their size, for more than packed operands.
  Problem problem = dense_problem(40, 33, 300, Type::f32);
  problem.narrowing.f16 = true;
  const Case test_case(problem);
  for (const Kernel& kernel : one_of_each_load_path()) {
    for (const uint32_t split : {1U, 4U}) {
      PlanOptions options = forcing(kernel, split);
      CAPTURE(options.forced_kernel);
      const std::vector<std::byte> expected = output_of(test_case, options);
      REQUIRE(test_case.verdict(expected).passed);
      // No step fits this budget, so every dispatch takes one step of one tile.
      options.slice_seconds = 1e-9;
      const Plan plan = device().prepare(test_case.problem(), options).plan();
      REQUIRE(plan.slices.size() >= 300 / plan.tile[2] / plan.split);
      CHECK((output_of(test_case, options) == expected));
    }
  }
}

TEST_CASE("a long k is right where the driver caps loops", "[device][loop-cap][wide]") {
  for (const Kernel& kernel : one_of_each_load_path()) {
    check_case(Case(dense_problem(5, 3, 600'001, Type::f16), {.data = Data::exact}), forcing(kernel));
  }
  check_case(Case(dense_problem(33, 9, 200'000, Type::f32), {.data = Data::exact}));
}

TEST_CASE("one workgroup may take many tiles where the driver caps loops", "[device][loop-cap][wide]") {
  for (const Kernel& kernel : one_of_each_load_path()) {
    PlanOptions options = forcing(kernel);
    options.load_percent = 1;
    check_case(Case(dense_problem(20'000, 2, 100, Type::f16), {.data = Data::exact}), options);
  }
}

TEST_CASE("any one dimension may pass 65,535 tiles", "[device][wide]") {
  DeviceFacts facts = device().facts();
  facts.max_workgroups = 65535;
  const MaskedFacts masked(facts);
  const PlanOptions options = forcing(parse_kernel("scalar-u4x4x4-w2x2x1-r1x1x1-b1").kernel);
  constexpr uint64_t kLong = 8 * 65536 + 5;
  Problem batched = dense_problem(2, 2, 3, Type::f32);
  batched.batch_count = {257, 257};
  batched.a.batch_stride = {6, 0};
  batched.b.batch_stride = {0, 6};
  batched.d.batch_stride = {4, 1028};
  for (const Problem& problem : {dense_problem(kLong, 2, 3, Type::f32), dense_problem(2, kLong, 3, Type::f32),
                                 dense_problem(3, 2, kLong, Type::f32), batched}) {
    check_case(Case(problem, {.data = Data::exact}), options);
  }
}

TEST_CASE("the baseline device runs every operation", "[device][exhaustive]") {
  DeviceFacts baseline;
  baseline.driver_id = device().facts().driver_id;
  baseline.driver_version = device().facts().driver_version;
  const MaskedFacts masked(baseline);
  for (uint64_t seed = 500; seed < 512; ++seed)
    check_case(Case(random_problem(seed), random_case_options(seed)));
}

}  // namespace
}  // namespace anygemm::test
