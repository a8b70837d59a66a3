// A GEMM may be planned again from any boundary between its slices, with other options.
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

// As ggml's MUL_MAT_ID, with two of four experts for each token.
Problem routed_problem(uint64_t m, uint64_t tokens, uint64_t k) {
  return {.m = m,
          .n = 1,
          .k = k,
          .batch_count = {2, tokens},
          .a = {.batch_stride = {m * k, 0}},
          .b = {.layout = Layout::column_major, .batch_stride = {0, k}},
          .d = {.layout = Layout::column_major, .batch_stride = {m, 2 * m}},
          .routing = {.experts = 4, .id_stride = {1, 2}}};
}

void check_resumes(const Problem& problem, PlanOptions options) {
  const Case test_case(problem);
  const ResidentCase in_one(test_case);
  const CompiledPlan whole = device().context().prepare(problem, options);
  device().run(whole, in_one.operands());
  in_one.check_output();

  options.forced_kernel = whole.plan().kernel;
  options.max_batch = 8;
  const CompiledPlan beginning = device().context().prepare(problem, options);
  const std::vector<Slice>& slices = beginning.plan().slices;
  REQUIRE(slices.size() >= 3);
  const size_t stop = slices.size() / 3;
  REQUIRE(slices[stop].tiles_before.value_or(0) != 0);
  options.tiles_done = slices[stop].tiles_before;
  options.workspace_limit = beginning.plan().workspace_bytes;
  options.max_batch = 0;
  const CompiledPlan rest = device().context().prepare(problem, options);
  CHECK(rest.plan().workspace_bytes == beginning.plan().workspace_bytes);

  const ResidentCase in_two(test_case);
  const Buffer workspace = device().allocate(beginning.plan().workspace_bytes);
  Operands operands = in_two.operands();
  operands[Operand::workspace] = workspace.span();
  for (size_t slice = 0; slice < stop; ++slice)
    device().submit([&](VkCommandBuffer commands) { beginning.record_slice(slice, commands, operands); }, 0);
  CHECK((in_two.output() != in_one.output()));
  device().submit([&](VkCommandBuffer commands) { rest.record(commands, operands); }, 0);
  CHECK((in_two.output() == in_one.output()));
}

TEST_CASE("the rest of a GEMM has the same bits under another plan", "[device][runtime]") {
  SECTION("with split-K's partial sums in the workspace") {
    check_resumes(plain_problem(100, 70, 64), small_kernel("/split2"));
  }
  SECTION("with a tail-wave split") {
    check_resumes(plain_problem(100, 70, 64), small_kernel("/split2-tail"));
  }
  SECTION("with expert routing") { check_resumes(routed_problem(70, 40, 16), small_kernel("/split1")); }
}

TEST_CASE("the rest of a GEMM finds the inputs that its beginning packed", "[device][runtime]") {
  require(Feature::matrix_f16);
  Problem problem = plain_problem(100, 70, 64);
  problem.a.type = problem.b.type = Type::f16;
  for (const Candidate& candidate : rank_candidates(problem, device().facts(), {.forced_kernel = "matrix"})) {
    const std::string kernel = candidate.kernel.substr(0, candidate.kernel.find('/'));
    if (!kernel.ends_with("-pp") && !kernel.ends_with("-ps")) continue;
    problem.m = 4 * candidate.tile[0];
    problem.k = 2 * candidate.tile[2];
    check_resumes(problem, {.forced_kernel = kernel + "/split2"});
    return;
  }
  FAIL("no matrix kernel packs its inputs");
}

TEST_CASE("a GEMM that is planned a window at a time has the same bits", "[device][runtime]") {
  const Case test_case(plain_problem(66, 25, 80));
  PlanOptions options = tiny_kernel("/split2");
  const ResidentCase in_one(test_case);
  device().run(device().prepare(test_case.problem(), options), in_one.operands());
  in_one.check_output();

  options.slice_seconds = 1e-12;
  options.listing = Listing::window;
  const CompiledPlan compiled = device().prepare(test_case.problem(), options);
  REQUIRE(compiled.plan().dispatch_count > compiled.plan().dispatches.size());
  const ResidentCase in_windows(test_case);
  device().run(compiled, in_windows.operands());
  CHECK((in_windows.output() == in_one.output()));
}

TEST_CASE("the largest batch cuts only GEMMs that exceed it", "[runtime]") {
  const auto slices = [](const Problem& problem) {
    const Plan plan = make_plan(problem, {}, {.max_batch = 256});
    CHECK(plan.kernel == make_plan(problem, {}).kernel);
    CHECK(plan.exceeds_max_batch == (plan.slices.size() > 1));
    return plan.slices.size();
  };
  CHECK(slices(plain_problem(4096, 256, 512)) == 1);
  CHECK(slices(plain_problem(256, 4096, 512)) == 1);
  CHECK(slices(plain_problem(4096, 1024, 512)) == 4);
  CHECK(slices(plain_problem(1024, 4096, 512)) == 16);
  CHECK(slices(routed_problem(128, 256, 512)) == 1);
  CHECK(slices(routed_problem(128, 1024, 512)) >= 4);
}

}  // namespace
}  // namespace anygemm::test
