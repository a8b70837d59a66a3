#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstring>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

// Released programs depend on these. A field may only be added after them.
TEST_CASE("The structs keep their layout", "[api]") {
  CHECK(sizeof(anygemm_error) == 1024);
  CHECK(sizeof(anygemm_matrix) == 56);
  CHECK(offsetof(anygemm_problem, b_period) == 352);
  CHECK(offsetof(anygemm_operands, marks) == 168);
  CHECK(offsetof(anygemm_slice_info, estimated_seconds) == 8);
  CHECK(offsetof(anygemm_device_info, unusable) == 560);
  CHECK(offsetof(anygemm_device_limits, longest_submission_seconds) == 40);
  if constexpr (sizeof(void*) == 8) {
    CHECK(offsetof(anygemm_vulkan, queue_family) == 64);
    CHECK(offsetof(anygemm_plan_options, avoided_kernel_count) == 48);
    CHECK(offsetof(anygemm_plan_info, packed) == 136);
    CHECK(offsetof(anygemm_device_options, get_instance_proc_addr) == 80);
    CHECK(offsetof(anygemm_plan_options, max_batch) == 56);
    CHECK(offsetof(anygemm_plan_info, marks) == 200);
    CHECK(offsetof(anygemm_device_options, trace_file) == 104);
    CHECK(offsetof(anygemm_recording, marks) == 16);
    CHECK(offsetof(anygemm_host_operands, ids_bytes) == 144);
  }
}

TEST_CASE_METHOD(ApiFixture, "Shorter structs get defaults for the fields that they lack", "[api][device]") {
  const Case test_case(f32_problem(5, 6, 7));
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
  const Case test_case(f32_problem(5, 6, 7));
  const CaseInBuffers uploaded(device, test_case);
  Longer problem(public_problem(test_case.problem()));
  Longer options(anygemm_plan_options_init());
  Longer operands(uploaded.operands);
  anygemm_error error;
  const auto multiply = [&] {
    return anygemm_multiply(device.get(), &problem.known, &options.known, &operands.known, &error);
  };
  for (const auto& [later, name] :
       {std::pair{&problem.later, "problem"}, std::pair{&options.later, "options"},
        std::pair{&operands.later, "operands"}}) {
    *later = uint64_t{1} << 63;
    check_failure(multiply(), error, ANYGEMM_UNSUPPORTED, name);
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
