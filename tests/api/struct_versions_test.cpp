// Tests structs that are shorter or longer than those of this version of the header.
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstring>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

TEST_CASE_METHOD(ApiFixture, "Shorter structs get defaults for the fields that they lack", "[api][device]") {
  const Case test_case(plain_problem(5, 6, 7));
  anygemm_problem problem = public_problem(test_case.problem());
  problem.struct_size = offsetof(anygemm_problem, alpha);
  problem.alpha = 0;
  problem.activation = 99;
  anygemm_plan_options options = anygemm_plan_options_init();
  options.struct_size = offsetof(anygemm_plan_options, slowness);
  options.slowness = -1;
  options.avoided_kernel_count = 1;
  CaseInBuffers uploaded(device, test_case);
  uploaded.operands.struct_size = offsetof(anygemm_operands, workspace);
  uploaded.operands.workspace = {1, 1};

  device.multiply(problem, uploaded.operands, options);
  uploaded.check_result(test_case);
}

TEST_CASE_METHOD(ApiFixture, "Longer structs pass while their later fields are zero", "[api][device]") {
  const Case test_case(plain_problem(5, 6, 7));
  const CaseInBuffers uploaded(device, test_case);
  Longer problem(public_problem(test_case.problem()));
  Longer options(anygemm_plan_options_init());
  Longer operands(uploaded.operands);
  const auto multiply = [&] {
    return anygemm_multiply(device.get(), &problem.known, &options.known, &operands.known, &error);
  };
  for (const auto& [later, name] :
       {std::pair{&problem.later, "problem"}, std::pair{&options.later, "options"},
        std::pair{&operands.later, "operands"}}) {
    *later = uint64_t{1} << 63;
    check_refusal(multiply(), name, ANYGEMM_UNSUPPORTED);
    *later = 0;
  }
  CHECK((uploaded.download_d() == test_case.bytes(host::Operand::d)));
  CHECK(multiply() == ANYGEMM_OK);
  uploaded.check_result(test_case);
}

TEST_CASE_METHOD(ApiFixture, "Results fill the caller's struct and no more", "[api][device]") {
  const Plan plan = device.plan(anygemm_problem_init(ANYGEMM_F32, 5, 6, 7));
  anygemm_plan_info shorter = anygemm_plan_info_init();
  shorter.struct_size = offsetof(anygemm_plan_info, b_bytes);
  shorter.b_bytes = 12345;
  REQUIRE(anygemm_describe_plan(plan.get(), &shorter, nullptr) == ANYGEMM_OK);
  CHECK(shorter.struct_size == offsetof(anygemm_plan_info, b_bytes));
  CHECK(shorter.a_bytes == 140);
  CHECK(shorter.b_bytes == 12345);

  const anygemm_device_info opened = device.info();
  std::vector infos(list_devices().size() + 1, Longer(anygemm_device_info_init(), 12345));
  uint32_t count = 0;
  REQUIRE(anygemm_list_devices(&infos[0].known, static_cast<uint32_t>(infos.size()), &count, nullptr) ==
          ANYGEMM_OK);
  CHECK(count == infos.size() - 1);
  CHECK(std::strcmp(&infos.at(opened.index).known.name[0], &opened.name[0]) == 0);
  CHECK(infos.at(opened.index).later == 0);
  CHECK(infos.back().later == 12345);
}

}  // namespace
}  // namespace anygemm::test
