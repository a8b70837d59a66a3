// Tests how the queue bounds, times and paces submissions.
#include "host/managed/submission/queue.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <stdexcept>

#include "host/managed/submission/pace.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

TEST_CASE("the work in flight is bounded", "[device][runtime]") {
  Shim shim;
  // A device that is never done before it is waited for.
  ANYGEMM_REPLACE(
      shim, vkWaitForFences,
      [](auto real, VkDevice on, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t timeout) {
        return timeout == 0 ? VK_TIMEOUT : real(on, count, fences, all, timeout);
      });
  Device busy(Shim::options());
  SECTION("in seconds") {
    for (int i = 0; i < 20; ++i) busy.submit([](VkCommandBuffer) {}, 0.06);
    CHECK(busy.counters().most_in_flight == 3);
  }
  SECTION("in number, over 250 GEMMs that are not waited for") {
    const Case test_case(plain_problem(8, 8, 8));
    const ResidentCase uploaded(test_case, busy);
    const CompiledPlan compiled = busy.prepare(test_case.problem(), small_kernel());
    for (int i = 0; i < 250; ++i) busy.enqueue(compiled, uploaded.operands());
    uploaded.check_output();
    CHECK(busy.counters().submissions > 250);
    CHECK(busy.counters().most_in_flight == Queue::kMaxInFlight);
  }
}

TEST_CASE("the device's load limit caps a GEMM's", "[device][runtime]") {
  DeviceOptions options = device_options();
  options.load_percent = 25;
  Device limited(options);
  PlanOptions asked = small_kernel();
  CHECK(limited.prepare(plain_problem(64, 64, 64), asked).options().load_percent == 25);
  check_case(Case(plain_problem(70, 90, 33)), asked, limited);
  asked.load_percent = 10;
  CHECK(limited.prepare(plain_problem(64, 64, 64), asked).options().load_percent == 10);
}

TEST_CASE("a caller's commands are timed, and its mistakes leave the device usable", "[device][runtime]") {
  const Case test_case(plain_problem(64, 64, 64));
  const ResidentCase uploaded(test_case);
  const CompiledPlan compiled = device().prepare(test_case.problem(), small_kernel("/split1"));
  const Buffer workspace = device().allocate(compiled.plan().workspace_bytes);
  Operands operands = uploaded.operands();
  operands[Operand::workspace] = workspace.span();

  constexpr Failure kInvalid = Failure::invalid_argument;
  CHECK_THROWS_AS(device().submit([](VkCommandBuffer) { throw std::logic_error("the caller's"); }, 0),
                  std::logic_error);
  check_fails([] { device().submit([](VkCommandBuffer) { device().wait(); }, 0); }, kInvalid, "callback");
  check_fails([] { device().submit(nullptr, 0); }, kInvalid, "record is null");
  check_fails([] { device().submit([](VkCommandBuffer) {}, NAN); }, kInvalid, "estimated_seconds");

  CHECK(device().time([&](VkCommandBuffer commands) { compiled.record(commands, operands); }) > 0);
  uploaded.check_output();
}

TEST_CASE("the pace starts cautious, and follows measurements", "[runtime]") {
  Pace pace;
  CHECK(pace.slowness("a") == Pace::kFirstSlowness);
  pace.observe("a", 0.01, 0.015, 0.1);
  CHECK(pace.slowness("a") == Pace::kFirstSlowness / 2);
  for (int i = 0; i < 10; ++i) pace.observe("a", 0.0078125, 0.015625, 0.1);
  CHECK(pace.slowness("a") == 2);
  CHECK(pace.slowness("b") == Pace::kFirstSlowness);

  SECTION("a tiny GEMM says nothing of how fast a large one runs") {
    pace.observe("b", 1e-5, 1e-6, 0.1);
    CHECK(pace.slowness("b") == Pace::kFirstSlowness);
    CHECK(!pace.is_measured("b"));
  }
  SECTION("a short slice that looks fast lowers it only a little") {
    pace.observe("a", 0.0015, 1e-4, 0.1);
    CHECK(pace.slowness("a") < 2);
    CHECK(pace.slowness("a") > 1.75);
  }
  SECTION("a long submission raises it at once") {
    pace.observe("a", 0.03125, 0.25, 0.1);
    CHECK(pace.slowness("a") == 8);
  }
  SECTION("a stall raises it only so far") {
    pace.observe("a", 1e-6, 1, 0.1);
    CHECK(pace.slowness("a") == 16);
  }
  SECTION("the overhead of a short one, and a clock that stood still, do not move it") {
    pace.observe("a", 1e-6, 1e-3, 0.1);
    pace.observe("a", 1e-3, 0, 0.1);
    CHECK(pace.slowness("a") == 2);
  }
}

TEST_CASE("groups and packings that would overrun the budget are planned again", "[device][runtime]") {
  DeviceOptions options = device_options();
  options.submission_seconds = 1e-6;
  Device paced(options);
  Problem problem = plain_problem(96, 80, 256);
  const Case first(plain_problem(70, 90, 64));
  const Case second(problem);
  const ResidentCase first_buffers(first, paced);
  const ResidentCase second_buffers(second, paced);
  // The embedded layer's plans have one slice.
  const auto run_in_parts = [&](const CompiledPlan& compiled, std::span<const Operands> groups) {
    REQUIRE(compiled.plan().slices.size() == 1);
    const uint64_t before = paced.counters().submissions;
    paced.run(compiled, groups);
    CHECK(paced.counters().submissions - before > 1);
  };

  SECTION("a packing") {
    const PackingPlan packing = make_packing_plan(problem, Operand::a, Direction::pack, paced.facts());
    const Buffer packed = paced.allocate(packing.packed_bytes);
    Operands operands = second_buffers.operands();
    operands[Operand::d] = packed.span();
    run_in_parts(paced.context().prepare(PackingRequest{problem}), std::array{operands});
    problem.a = packing.packed;
    operands = second_buffers.operands();
    operands[Operand::a] = packed.span();
    paced.run(paced.prepare(problem, small_kernel()), operands);
  }
  SECTION("groups") {
    run_in_parts(paced.context().prepare(std::vector{first.problem(), problem}, small_kernel()),
                 std::array{first_buffers.operands(), second_buffers.operands()});
    first_buffers.check_output();
  }
  second_buffers.check_output();
}

}  // namespace
}  // namespace anygemm::test
