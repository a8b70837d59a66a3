// What a caller may ask of the planner, and how it refuses.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "host/core/error.h"
#include "host/ops/gemm/catalogue.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

DeviceFacts matrix_device() {
  DeviceFacts facts{
      .shared_memory_bytes = 49152, .max_invocations = 1024, .compute_units = 64, .full_subgroups = true};
  facts.matrix_shapes = {{MmaType::f16, 16, 16, 16}, {MmaType::bf16, 16, 16, 16}};
  return facts;
}

TEST_CASE("a kernel's name gives the kernel back", "[plan]") {
  const DeviceFacts facts = matrix_device();
  const Target target(facts);
  for (const Kernel& kernel : catalogue(Gemm(quantized_problem(8, 8, 32, Type::q4_0), target), target)) {
    const KernelChoice parsed = parse_kernel(name_of({kernel, 7}));
    CHECK(parsed.kernel == kernel);
    CHECK(parsed.split == 7);
  }
  const std::string good = "scalar-u4x4x4-w8x8x1-r1x1x1-b1";
  for (size_t length = 0; length < good.size(); ++length)
    CHECK_THROWS_AS(parse_kernel(good.substr(0, length)), Error);
  for (const char* tail : {" ", "-pp", "/split", "/split0", "/split257", "/split2x", "99999999999"}) {
    CHECK_THROWS_WITH(parse_kernel(good + tail), ContainsSubstring(good + tail));
  }
}

TEST_CASE("a scheduling barrier is refused where it has no meaning, or its offsets would overflow",
          "[plan]") {
  const std::string stem = "matrix-f16-u16x16x16-w2x1x1-r2x2x4-b2-ps";
  const auto plan = [](uint64_t m, const std::string& kernel) {
    return make_plan(dense_problem(m, 16, 16, Type::f16), matrix_device(), {.forced_kernel = kernel});
  };
  CHECK(plan(4096, stem + "-o1-f3/split1").kernel == stem + "-o1-f3/split1");
  CHECK_THROWS_WITH(plan(4096, stem + "-o1-f5"), ContainsSubstring("nor a name"));
  CHECK_THROWS_WITH(plan(4096, stem + "-f3"), ContainsSubstring("needs software pipelining"));
  CHECK_THROWS_WITH(plan(4096, "scalar-u4x4x4-w8x8x1-r1x1x2-b2-o1-f3"),
                    ContainsSubstring("no scheduling barrier"));
  CHECK_NOTHROW(plan(uint64_t{1} << 23U, stem + "-o1-f3"));
  CHECK_THROWS_WITH(plan((uint64_t{1} << 23U) + 1, stem + "-o1-f3"), ContainsSubstring("too many rows"));
}

TEST_CASE("what a level of determinism cannot do is refused by name", "[plan]") {
  const DeviceFacts facts = matrix_device();
  Problem portable = quantized_problem(4096, 8, 4096, Type::q4_0);
  portable.narrowing = {.f16 = true, .int8 = true};
  const Problem ordinary = portable;
  portable.determinism = Determinism::portable;
  const auto refusal = [&](const Problem& problem, const char* words, const PlanOptions& options = {}) {
    CHECK_THROWS_WITH(make_plan(problem, facts, options), ContainsSubstring(words));
  };

  Problem problem = dense_problem(8, 8, 8, Type::f64);
  problem.determinism = Determinism::portable;
  refusal(problem, "f64");
  problem = portable;
  problem.a = make_packing_plan(ordinary, Operand::a, Direction::pack, facts).packed;
  refusal(problem, "pack it for a portable GEMM");
  problem = ordinary;
  problem.b = make_packing_plan(portable, Operand::b, Direction::pack, facts).packed;
  refusal(problem, "another level");
  refusal(portable, "not portable",
          {.forced_kernel = make_plan(ordinary, facts, {.forced_kernel = "matrix"}).kernel});
  refusal(portable, "int8 must be used", {.forced_kernel = "scalar-u4x4x4-w8x4x1-r1x1x8-b1"});

  std::vector groups{dense_problem(8, 8, 100, Type::f32), dense_problem(8, 8, 5000, Type::f32)};
  for (Problem& group : groups) group.determinism = Determinism::batch;
  CHECK_THROWS_WITH(make_plan(groups, facts), ContainsSubstring("another order"));
}

TEST_CASE("a portable GEMM's slices leave room for the integer path", "[plan]") {
  DeviceFacts facts = matrix_device();
  facts.rounds_to_nearest = true;
  Problem problem = dense_problem(8192, 8192, 8192, Type::f32);
  problem.determinism = Determinism::portable;
  const Plan plan = make_plan(problem, facts, {.slice_seconds = 0.1});
  CHECK(plan.headroom > 1);
  for (const Slice& slice : plan.slices) CHECK(slice.seconds * plan.headroom <= 0.1);
}

TEST_CASE("forcing a plan's kernel gives the plan again", "[plan]") {
  for (uint64_t seed = 1; seed < 60; ++seed) {
    const Problem problem =
        random_problem(seed, {.max_dimension = 5000, .max_multiplications = uint64_t{1} << 34});
    const Plan plan = make_plan(problem, matrix_device());
    const Plan again = make_plan(problem, matrix_device(), {.forced_kernel = plan.kernel});
    CHECK(again.kernel == plan.kernel);
    CHECK(again.pipelines == plan.pipelines);
    CHECK(again.workspace_bytes == plan.workspace_bytes);
  }
}

TEST_CASE("a new batch size needs no new pipeline from the same kernel", "[plan]") {
  const Plan plan = make_plan(dense_problem(4096, 512, 4096, Type::f16), matrix_device());
  CHECK(make_plan(dense_problem(4000, 333, 4001, Type::f16), matrix_device(), {.forced_kernel = plan.kernel})
            .pipelines == plan.pipelines);
}

TEST_CASE("kernels can be chosen and avoided by name or family", "[plan]") {
  const Problem problem = dense_problem(2048, 2048, 2048, Type::f16);
  const std::string best = name_of(parse_kernel(make_plan(problem, matrix_device()).kernel).kernel);
  CHECK(!make_plan(problem, matrix_device(), {.avoided_kernels = {best}}).kernel.starts_with(best));
  CHECK(make_plan(problem, matrix_device(), {.avoided_kernels = {"matrix"}}).kernel.starts_with("scalar"));
  CHECK(make_plan(problem, matrix_device(), {.forced_kernel = "vector"}).kernel.starts_with("vector"));
  CHECK_THROWS_WITH(make_plan(problem, {}, {.avoided_kernels = {"scalar", "vector"}}),
                    ContainsSubstring("avoids"));
}

TEST_CASE("what a device lacks is named", "[plan]") {
  CHECK_THROWS_WITH(make_plan(dense_problem(8, 8, 8, Type::f64), {}), ContainsSubstring("shaderFloat64"));
  CHECK_THROWS_WITH(make_plan(dense_problem(8, 8, 8, Type::f16), {}, {.forced_kernel = "matrix"}),
                    ContainsSubstring("VK_KHR_cooperative_matrix"));
  CHECK_THROWS_WITH(
      make_plan(dense_problem(8, 8, 8, Type::f32), matrix_device(), {.forced_kernel = "matrix"}),
      ContainsSubstring("narrowing"));
  CHECK_THROWS_WITH(
      make_plan(dense_problem(8, 8, 8, Type::f32), {}, {.forced_kernel = "scalar-u4x4x4-w16x16x1-r1x1x1-b1"}),
      ContainsSubstring("256 invocations"));
  CHECK_THROWS_WITH(
      make_plan(dense_problem(8, 8, 8, Type::f32), {}, {.forced_kernel = "scalar-u4x4x4-w8x8x1-r2x2x8-b2"}),
      ContainsSubstring("shared memory"));
}

TEST_CASE("a plan keeps to any workspace limit down to the least", "[plan]") {
  Problem problem = dense_problem(2000, 900, 30000, Type::f16);
  CHECK(least_workspace_bytes(problem, matrix_device()) == 0);
  problem.batch_count = {2, 1};
  problem.d.batch_stride[0] = problem.m * problem.n;
  CHECK(least_workspace_bytes(problem, matrix_device()) == 0);
  problem.bias = Bias::per_row;
  const uint64_t least = least_workspace_bytes(problem, matrix_device());
  REQUIRE(least > 0);
  for (uint64_t limit = least; limit < (uint64_t{1} << 32); limit *= 7) {
    CHECK(make_plan(problem, matrix_device(), {.workspace_limit = limit, .slice_seconds = 1e-4})
              .workspace_bytes <= limit);
  }
  CHECK_THROWS_WITH(make_plan(problem, matrix_device(), {.workspace_limit = least - 1}),
                    ContainsSubstring("at least " + std::to_string(least)));
}

TEST_CASE("slices keep to the budget and leave the kernel alone", "[plan]") {
  for (const Problem& problem :
       {dense_problem(16384, 16384, 8192, Type::f16), dense_problem(600, 600, 3'000'000, Type::f32)}) {
    const Plan whole = make_plan(problem, matrix_device());
    CHECK(whole.slices.size() == 1);
    const double budget = whole.seconds / 10;
    const Plan sliced =
        make_plan(problem, matrix_device(), {.slice_seconds = budget, .slowness = 3, .load_percent = 50});
    CHECK(sliced.kernel == whole.kernel);
    CHECK(sliced.slices.size() >= 30);
    size_t next = 0;
    for (const Slice& slice : sliced.slices) {
      CHECK(slice.seconds <= budget);
      CHECK(slice.first_dispatch == next);
      next += slice.dispatch_count;
    }
    CHECK(next == sliced.dispatches.size());
  }
}

TEST_CASE("senseless options are refused by name", "[plan]") {
  const Problem problem = dense_problem(8, 8, 8, Type::f32);
  CHECK_THROWS_WITH(make_plan(problem, {}, {.slice_seconds = -1}), ContainsSubstring("slice_seconds"));
  CHECK_THROWS_WITH(make_plan(problem, {}, {.slowness = 0}), ContainsSubstring("slowness"));
  CHECK_THROWS_WITH(make_plan(problem, {}, {.load_percent = 101}), ContainsSubstring("load_percent"));
}

TEST_CASE("an empty GEMM records nothing and needs no operand", "[plan]") {
  const Plan plan = make_plan(dense_problem(0, 5, 5, Type::f32), {});
  CHECK(plan.dispatches.empty());
  CHECK_NOTHROW(validate(plan.needs, {}));
}

}  // namespace
}  // namespace anygemm::test
