// What an engine needs to pace a graph of its own through a managed device.
#include <catch2/catch_test_macros.hpp>
#include <stdexcept>

#include "tests/api/fixture.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

anygemm_plan_options quick_kernel() {
  anygemm_plan_options options = anygemm_plan_options_init();
  options.forced_kernel = "vector-u1x1x4-w4x1x1-r1x1x1-b1/split1";
  return options;
}

TEST_CASE_METHOD(ApiFixture, "A plan with too many dispatches is refused, or kept for enqueueing",
                 "[api][device]") {
  const anygemm_problem problem = public_problem(plain_problem(4096, 4096, 4096));
  anygemm_plan_options options = quick_kernel();
  options.slice_seconds = 1e-9;
  anygemm_plan* made = nullptr;
  check_refusal(anygemm_create_plan(device.context(), &problem, &options, &made, &error), "at most 1048576",
                ANYGEMM_UNSUPPORTED);
  const Plan plan = device.plan(problem, options);
  CHECK(plan.info().slice_count > uint64_t{1} << 20U);
  anygemm_slice_info slice = anygemm_slice_info_init();
  check_refusal(anygemm_describe_slice(plan.get(), 0, &slice, &error), "at most 1048576",
                ANYGEMM_UNSUPPORTED);
}

TEST_CASE("A device tells its limits, obeys them, and writes its trace", "[api][device]") {
  const ScratchFolder folder;
  const std::string trace = (folder.path() / "trace.json").string();
  anygemm_device_options options = anygemm_device_options_init();
  options.load_percent = 48;
  options.submission_seconds = 50;
  options.max_batch = 4;
  options.skip_self_tests = 1;
  options.trace_file = trace.c_str();
  ApiFixture fixture(options);
  Device& device = fixture.device;
  const anygemm_device_limits opened = device.limits();
  CHECK(opened.load_percent == 48);
  CHECK(opened.ramped_load_percent == 6);
  CHECK(opened.submission_seconds == 50);
  CHECK(opened.max_batch == 4);

  const Case test_case(plain_problem(16, 12, 8));
  const Plan plan = device.plan(public_problem(test_case.problem()), quick_kernel());
  CHECK(plan.info().slice_count == 3);
  CHECK(device.limits().submissions == 0);
  const CaseInBuffers uploaded(device, test_case);
  const uint64_t before = device.limits().submissions;
  device.enqueue(plan, uploaded.operands);
  CHECK(device.limits().submissions == before + 3);
  uploaded.check_result(test_case);
  CHECK(device.limits().longest_submission_seconds > 0);
  CHECK(text_of(trace).find(plan.info().kernel) != std::string::npos);

  fixture.check_refusal(anygemm_describe_limits(device.get(), nullptr, &fixture.error), "limits");
}

TEST_CASE_METHOD(ApiFixture, "A paced submission is proved complete, and teaches its pace", "[api][device]") {
  const Case test_case(plain_problem(16, 12, 8));
  const Plan plan = device.plan(public_problem(test_case.problem()), quick_kernel());
  CHECK(device.limits().submissions > 0);  // The self-test.
  CHECK(plan.info().marks == plan.slice_info(0).marks);
  CHECK(plan.info().slowness == 1);
  CaseInBuffers uploaded(device, test_case);
  bool drops = false;
  const auto record = [&](anygemm_recording* recording) {
    CHECK(device.limits().load_percent == 100);
    uploaded.operands.marks = recording->marks;
    if (!drops) plan.record(recording->commands, uploaded.operands);
    recording->expected_marks += static_cast<uint32_t>(plan.info().marks);
  };

  // The estimate is hours too long, so the ratio falls as fast as it may.
  CHECK(device.measured_slowness("graph") == 16);
  device.submit_paced("graph", record, 1e4);
  uploaded.check_result(test_case);
  CHECK(device.measured_slowness("graph") == 8);
  CHECK(device.measured_slowness("another") == 16);

  CHECK_THROWS_AS(device.submit_paced(
                      "graph", [](anygemm_recording*) { throw std::logic_error("mine"); }, 0),
                  std::logic_error);
  const anygemm_paced_recorder nothing = [](void*, anygemm_recording*) -> anygemm_status {
    return ANYGEMM_OK;
  };
  check_refusal(anygemm_submit_paced(device.get(), nullptr, nothing, nullptr, 0, &error), "kind");
  check_refusal(anygemm_submit_paced(device.get(), "graph", nullptr, nullptr, 0, &error), "record");
  check_refusal(anygemm_submit_paced(device.get(), "graph", nothing, nullptr, -1, &error), "nominal_seconds");
  check_refusal(anygemm_measured_slowness(device.get(), "graph", nullptr, &error), "slowness");

  drops = true;
  device.submit_paced("graph", record, 0);
  check_refusal(anygemm_wait(device.get(), &error), "did not all run", ANYGEMM_DEVICE_LOST);
}

}  // namespace
}  // namespace anygemm::test
