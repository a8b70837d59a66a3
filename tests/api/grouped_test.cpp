// Tests grouped GEMMs through the public API.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <deque>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Type;

// Groups of different shapes. One is empty, one has k = 0, and only some read C.
struct Groups : ApiFixture {
  explicit Groups(Type weights = Type::f32) {
    for (host::Problem problem :
         {plain_problem(33, 5, 64), plain_problem(0, 7, 32), plain_problem(9, 70, 160),
          plain_problem(4, 3, 0), plain_problem(1, 1, 32)}) {
      problem.a.type = weights;
      problem.c.type = Type::f16;
      problem.beta = static_cast<double>(cases.size() % 3);
      problem.d.leading_dimension = problem.n + cases.size();
      const Case& added = cases.emplace_back(problem, CaseOptions{.seed = cases.size()});
      problems.push_back(public_problem(problem));
      operands.push_back(uploads.emplace_back(device, added).operands);
    }
  }

  void check_results() const {
    for (size_t group = 0; group < cases.size(); ++group) uploads[group].check_result(cases[group]);
  }

  std::deque<Case> cases;
  std::deque<CaseInBuffers> uploads;
  std::vector<anygemm_problem> problems;
  std::vector<anygemm_operands> operands;
};

TEST_CASE("Groups of different shapes are enqueued as one GEMM", "[api][device][wide]") {
  Groups groups(GENERATE(Type::f32, Type::q8_0));
  const Plan plan = groups.device.plan(groups.problems);
  CHECK(plan.info().group_count == 5);
  CHECK(plan.group_info(2).b_bytes == sizeof(float) * 70 * 160);
  CHECK(plan.group_info(1).d_bytes == 0);
  groups.device.enqueue(plan, groups.operands);
  groups.check_results();
}

TEST_CASE_METHOD(Groups, "Groups are recorded whole or in slices, in the least workspace", "[api][device]") {
  const Context context(device.vulkan());
  anygemm_plan_options options = anygemm_plan_options_init();
  options.workspace_limit = context.least_workspace(problems);
  const bool in_slices = GENERATE(false, true);
  if (in_slices) options.slice_seconds = context.plan(problems, options).info().estimated_seconds / 2;
  const Plan plan = context.plan(problems, options);
  const anygemm_plan_info info = plan.info();
  CHECK(info.least_workspace_bytes == options.workspace_limit);
  const Buffer workspace = device.allocate(info.workspace_bytes);
  operands[0].workspace = workspace.span();
  if (in_slices) {
    CHECK(info.slice_count > 1);
    for (uint64_t slice = 0; slice < info.slice_count; ++slice) {
      device.submit([&](VkCommandBuffer commands) { plan.record_slice(slice, commands, operands); }, 0);
    }
  } else {
    device.submit([&](VkCommandBuffer commands) { plan.record(commands, operands); }, 0);
  }
  check_results();
}

TEST_CASE_METHOD(ApiFixture, "No group is no work", "[api][device]") {
  const Plan plan = device.plan(std::vector<anygemm_problem>());
  CHECK(plan.info().group_count == 0);
  CHECK(plan.info().slice_count == 0);
  CHECK(anygemm_enqueue_grouped(device.get(), plan.get(), nullptr, 0, nullptr) == ANYGEMM_OK);
  device.submit(
      [&](VkCommandBuffer commands) {
        CHECK(anygemm_record_grouped(plan.get(), commands, nullptr, 0, nullptr) == ANYGEMM_OK);
      },
      0);
}

TEST_CASE_METHOD(Groups, "Arrays of groups are walked by their struct_size", "[api][device]") {
  std::vector<Longer<anygemm_problem>> longer_problems(problems.begin(), problems.end());
  std::vector<Longer<anygemm_operands>> longer_operands(operands.begin(), operands.end());
  anygemm_plan* plan = nullptr;
  REQUIRE(anygemm_create_device_grouped_plan(device.get(), &longer_problems[0].known, 5, nullptr, &plan,
                                             &error) == ANYGEMM_OK);
  CHECK(anygemm_enqueue_grouped(device.get(), plan, &longer_operands[0].known, 5, &error) == ANYGEMM_OK);
  longer_operands[3].known.struct_size = sizeof(anygemm_operands);
  check_refusal(anygemm_enqueue_grouped(device.get(), plan, &longer_operands[0].known, 5, &error),
                "group 3: operands.struct_size");
  check_results();
  anygemm_destroy_plan(plan);
}

TEST_CASE_METHOD(Groups, "A bad group is named by its number, and nothing is written", "[api][device]") {
  anygemm_plan* made = nullptr;
  const auto check_problem = [&](void (*spoil)(anygemm_problem&), const char* words) {
    std::vector<anygemm_problem> bad = problems;
    spoil(bad[2]);
    check_refusal(anygemm_create_grouped_plan(device.context(), bad.data(), 5, nullptr, &made, &error),
                  words);
  };
  check_problem([](auto& p) { p.activation = 99; }, "group 2: problem.activation");
  check_problem([](auto& p) { p.a.leading_dimension = 1; }, "group 2: a.leading_dimension");
  check_problem([](auto& p) { p.b.type = ANYGEMM_F16; }, "group 2 differs from group 0");
  check_problem([](auto& p) { p.experts = 2; }, "group 2 has batches or routing");
  check_refusal(anygemm_create_grouped_plan(device.context(), nullptr, 5, nullptr, &made, &error),
                "problems is null");
  CHECK(made == nullptr);

  const Plan plan = device.plan(problems);
  anygemm_plan_info info = plan.info();
  check_refusal(anygemm_describe_group(plan.get(), 5, &info, &error), "group is 5");
  const Buffer workspace = device.allocate(info.workspace_bytes + operands[4].d.bytes);
  operands[0].workspace = workspace.span();
  const auto check_call = [&](const auto& call) {
    check_refusal(call(operands.data(), 4), "group_count is 4, but the plan has 5");
    check_refusal(call(nullptr, 5), "operands is null");
    std::vector<anygemm_operands> bad = operands;
    bad[4].d = bad[2].d;
    check_refusal(call(bad.data(), 5), "group 2: d overlaps d of group 4");
    bad[4].d = bad[0].a;
    check_refusal(call(bad.data(), 5), "group 0: a overlaps d of group 4");
    bad[4].d = workspace.span();
    check_refusal(call(bad.data(), 5), "group 4: d overlaps the workspace");
    --bad[2].b.bytes;
    check_refusal(call(bad.data(), 5), "group 2: b is too small");
  };
  check_call([&](const anygemm_operands* given, uint32_t count) {
    return anygemm_enqueue_grouped(device.get(), plan.get(), given, count, &error);
  });
  device.submit(
      [&](VkCommandBuffer commands) {
        check_call([&](const anygemm_operands* given, uint32_t count) {
          return anygemm_record_grouped(plan.get(), commands, given, count, &error);
        });
      },
      0);
  check_refusal(anygemm_enqueue(device.get(), plan.get(), operands.data(), &error), "group_count is 1");
  for (size_t group = 0; group < cases.size(); ++group) {
    CHECK((uploads[group].download_d() == cases[group].bytes(Operand::d)));
  }
}

}  // namespace
}  // namespace anygemm::test
