// What the planner makes of a few tokens, and of fusions, on saved devices.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "host/tools/harness/problems.h"
#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using namespace host;

Problem layer(uint64_t m, uint64_t tokens, uint64_t k, Type format, const DeviceFacts& facts) {
  Problem problem = cases::dense_problem(m, tokens, k, Type::f32);
  problem.a.type = format;
  problem.narrowing = {.f16 = true, .int8 = true};
  problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  return problem;
}

Fusion feed_forward(uint64_t tokens, const DeviceFacts& facts) {
  const Problem side = layer(14336, tokens, 4096, Type::q4_k, facts);
  return {.problems = {side, side},
          .stages = {.norm = Norm::weighted_rms, .epsilon = 1e-5, .gate = Gate::silu},
          .next = layer(4096, tokens, 14336, Type::q6_k, facts)};
}

TEST_CASE("A normed gate on one token is one dispatch, with or without matrix units", "[plan]") {
  const DeviceFacts facts =
      saved_device(GENERATE("nvidia-h100", "nvidia-rtx-4090", "nvidia-pascal", "amd-rdna2", "amd-rdna3",
                            "amd-rdna4", "intel-alchemist", "intel-xe2", "baseline"));
  CAPTURE(facts.name);
  const Plan plan = make_fusion_plan(feed_forward(1, facts), facts);
  CHECK(plan.dispatches.size() == 1);
  CHECK(plan.workspace_bytes == 0);
}

TEST_CASE("One token's product is one dispatch that fills an H100, whatever the shape", "[plan]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  const auto [m, k] = GENERATE(std::pair{5120U, 17408U}, std::pair{3584U, 18944U}, std::pair{151936U, 1024U});
  const Plan plan = make_plan(layer(m, 1, k, Type::q4_k, facts), facts);
  CAPTURE(plan.kernel);
  CHECK(plan.dispatches.size() == 1);
  CHECK(plan.workgroups >= facts.compute_units * 3 / 4);
}

TEST_CASE("For a prompt, the norm and the gate write the next GEMM's packed input", "[plan]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  const Fusion fusion = feed_forward(2048, facts);
  const Plan plan = make_fusion_plan(fusion, facts);
  CHECK(plan.kernel.starts_with("pack+"));
  CHECK(plan.kernel.ends_with("+pack"));
  CHECK(result_as_b(fusion, plan, facts).packing != Packing::none);
  for (const PipelineKey& pipeline : plan.pipelines)
    CHECK(!std::string_view(pipeline.module).starts_with("pack"));
}

TEST_CASE("At the batch level a fusion takes the family of its GEMMs, at any number of tokens", "[plan]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  Fusion fusion = feed_forward(GENERATE(1, 512), facts);
  fusion.next.reset();
  for (Problem& problem : fusion.problems) problem.determinism = Determinism::batch;
  const std::vector<std::string> kernels = kernels_in(make_fusion_plan(fusion, facts).kernel);
  CHECK(kernels.size() == (fusion.problems[0].n == 1 ? 1 : 2));
  for (const std::string& kernel : kernels)
    CHECK(batch_family(parse_kernel(kernel).kernel.family) == Family::matrix);
}

}  // namespace
}  // namespace anygemm::test
