#include "host/runtime/queue.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <future>
#include <latch>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "host/runtime/host_product.h"
#include "host/runtime/pace.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

// Makes every submission seem to take a fixed time for each of its workgroups, whatever the real clock says.
class SimulatedClock {
 public:
  explicit SimulatedClock(Shim& shim) {
    ANYGEMM_REPLACE(shim, vkCmdDispatch,
                    [this](auto real, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
                      recording_ += x;
                      real(commands, x, y, z);
                    });
    ANYGEMM_REPLACE(
        shim, vkCmdWriteTimestamp,
        [this](auto real, VkCommandBuffer commands, auto stage, VkQueryPool pool, uint32_t query) {
          workgroups_[pool] = std::exchange(recording_, 0);
          real(commands, stage, pool, query);
        });
    ANYGEMM_REPLACE(
        shim, vkGetQueryPoolResults,
        [this](auto, VkDevice, VkQueryPool pool, uint32_t, uint32_t, size_t, void* data, auto...) {
          submissions.push_back(static_cast<double>(workgroups_[pool]) * seconds_per_workgroup);
          auto* ticks = static_cast<uint64_t*>(data);
          ticks[0] = 0;
          ticks[1] = static_cast<uint64_t>(submissions.back() / tick_seconds_);
          return VK_SUCCESS;
        });
  }

  double seconds_per_workgroup = 0;
  std::vector<double> submissions;

 private:
  double tick_seconds_ =
      1e-9 * Adapter(device().handles().physical_device).properties().limits.timestampPeriod;
  uint64_t recording_ = 0;
  std::map<VkQueryPool, uint64_t> workgroups_;
};

uint64_t workgroups_of(const Plan& plan) {
  uint64_t workgroups = 0;
  for (const Dispatch& dispatch : plan.dispatches) workgroups += dispatch.workgroups;
  return workgroups;
}

TEST_CASE("a long product is submitted within the budget, with the same bits", "[device][runtime]") {
  require(Feature::software_driver);
  // One step deep, so that it is cut by tiles alone and every plan has the same workgroups in all.
  const Case test_case(plain_problem(1024, 1024, 8));
  const PlanOptions kernel = small_kernel("/split1");
  const PreparedProduct whole = device().context().prepare(test_case.problem(), kernel);
  const UploadedCase unsliced(test_case, device());
  const Buffer workspace = device().allocate(whole.plan().workspace_bytes);
  Operands operands = unsliced.operands();
  operands[Operand::workspace] = workspace.span();
  device().submit([&](VkCommandBuffer commands) { whole.record(commands, operands); }, 0);

  // The device is four times as slow as the planner thinks, and the product takes eight budgets.
  const double seconds = 4 * whole.plan().seconds;
  Shim shim;
  SimulatedClock clock(shim);
  clock.seconds_per_workgroup = seconds / static_cast<double>(workgroups_of(whole.plan()));
  DeviceOptions options = Shim::options();
  options.submission_seconds = seconds / 8;
  Device paced(options);
  const UploadedCase sliced(test_case, paced);
  const auto run = [&](const PreparedProduct& product) {
    paced.wait();
    clock.submissions.clear();
    const double measured = paced.run(product, sliced.operands());
    CHECK((sliced.output() == unsliced.output()));
    return measured;
  };

  const PreparedProduct cautious = paced.prepare(test_case.problem(), kernel);
  REQUIRE(workgroups_of(cautious.plan()) == workgroups_of(whole.plan()));
  CHECK(cautious.options().slowness == Pace::kFirstSlowness);
  CHECK(std::abs(run(cautious) / seconds - 1) < 0.01);
  CHECK(std::ranges::max(clock.submissions) <= options.submission_seconds);
  // The first ones measured the device, and the later ones took several slices each.
  CHECK(clock.submissions.size() < cautious.plan().slices.size());

  const PreparedProduct informed = paced.prepare(test_case.problem(), kernel);
  CHECK(informed.options().slowness < Pace::kFirstSlowness / 2);
  run(informed);
  CHECK(std::ranges::max(clock.submissions) <= options.submission_seconds);

  // A device that slows down overruns the budget in one product. The same plan is then cut finer.
  clock.seconds_per_workgroup *= 4;
  run(informed);
  run(informed);
  CHECK(std::ranges::max(clock.submissions) <= options.submission_seconds);
}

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
  SECTION("in number, over 250 products that are not waited for") {
    const Case test_case(plain_problem(8, 8, 8));
    const UploadedCase uploaded(test_case, busy);
    const PreparedProduct product = busy.prepare(test_case.problem(), small_kernel());
    for (int i = 0; i < 250; ++i) busy.enqueue(product, uploaded.operands());
    uploaded.check();
    CHECK(busy.counters().submissions > 250);
    CHECK(busy.counters().most_in_flight == Queue::kMaxInFlight);
  }
}

TEST_CASE("the device's load limit caps a product's", "[device][runtime]") {
  DeviceOptions options = device_options();
  options.load_percent = 25;
  Device limited(options);
  PlanOptions asked = small_kernel();
  CHECK(limited.prepare(plain_problem(64, 64, 64), asked).options().load_percent == 25);
  const Verdict verdict = run_case(Case(plain_problem(70, 90, 33)), asked, limited);
  CAPTURE(verdict.message);
  CHECK(verdict.passed);
  asked.load_percent = 10;
  CHECK(limited.prepare(plain_problem(64, 64, 64), asked).options().load_percent == 10);
}

TEST_CASE("a caller's commands are timed, and its mistakes leave the device usable", "[device][runtime]") {
  const Case test_case(plain_problem(64, 64, 64));
  const UploadedCase uploaded(test_case, device());
  const PreparedProduct product = device().prepare(test_case.problem(), small_kernel("/split1"));
  const Buffer workspace = device().allocate(product.plan().workspace_bytes);
  Operands operands = uploaded.operands();
  operands[Operand::workspace] = workspace.span();

  constexpr Failure kInvalid = Failure::invalid_argument;
  CHECK_THROWS_AS(device().submit([](VkCommandBuffer) { throw std::logic_error("the caller's"); }, 0),
                  std::logic_error);
  check_fails([] { device().submit([](VkCommandBuffer) { device().wait(); }, 0); }, kInvalid, "callback");
  check_fails([] { device().submit(nullptr, 0); }, kInvalid, "record is null");
  check_fails([] { device().submit([](VkCommandBuffer) {}, NAN); }, kInvalid, "estimated_seconds");

  CHECK(device().time([&](VkCommandBuffer commands) { product.record(commands, operands); }) > 0);
  uploaded.check();
}

TEST_CASE("eight threads make their first call at once", "[device][runtime][threads]") {
  constexpr uint64_t kThreads = 8;
  Device fresh(device_options());
  std::latch start(kThreads);
  std::vector<std::future<Verdict>> threads;
  threads.reserve(kThreads);
  for (uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      const Case test_case(plain_problem(20 + thread, 40 - thread, 128), {.seed = thread});
      start.arrive_and_wait();
      Verdict verdict{.passed = true};
      for (int call = 0; call < 10 && verdict.passed; ++call) {
        std::vector<std::byte> output = test_case.bytes(Operand::d);
        // Half of them take turns with the one workspace.
        multiply_on_host_memory(fresh, test_case.problem(), test_case.host_operands(output),
                                small_kernel(thread % 2 == 0 ? "/split1" : "/split4"));
        verdict = test_case.verdict(output);
      }
      return verdict;
    }));
  }
  for (auto& thread : threads) {
    const Verdict verdict = thread.get();
    CAPTURE(verdict.message);
    CHECK(verdict.passed);
  }
  CHECK(fresh.counters().validation_errors == 0);
}

TEST_CASE("the pace starts cautious, and follows measurements", "[runtime]") {
  Pace pace;
  CHECK(pace.slowness("a") == Pace::kFirstSlowness);
  pace.observe("a", 0.01, 0.015, 0.1);
  CHECK(pace.slowness("a") == Pace::kFirstSlowness / 2);
  for (int i = 0; i < 10; ++i) pace.observe("a", 0.0078125, 0.015625, 0.1);
  CHECK(pace.slowness("a") == 2);
  CHECK(pace.slowness("b") == Pace::kFirstSlowness);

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
  const UploadedCase first_buffers(first, paced);
  const UploadedCase second_buffers(second, paced);
  // The embedded layer's plans have one slice.
  const auto run_in_parts = [&](const PreparedProduct& product, std::span<const Operands> groups) {
    REQUIRE(product.plan().slices.size() == 1);
    const uint64_t before = paced.counters().submissions;
    paced.run(product, groups);
    CHECK(paced.counters().submissions - before > 1);
  };

  SECTION("a packing") {
    const PreparedPacking packing = paced.context().prepare_packing(problem, Operand::a, Direction::pack);
    const Buffer packed = paced.allocate(packing.packed_bytes);
    Operands operands = second_buffers.operands();
    operands[Operand::d] = packed.span();
    run_in_parts(packing.product, std::array{operands});
    problem.a = packing.packed;
    operands = second_buffers.operands();
    operands[Operand::a] = packed.span();
    paced.run(paced.prepare(problem, small_kernel()), operands);
  }
  SECTION("groups") {
    run_in_parts(paced.context().prepare_groups(std::array{first.problem(), problem}, small_kernel()),
                 std::array{first_buffers.operands(), second_buffers.operands()});
    first_buffers.check();
  }
  second_buffers.check();
}

}  // namespace
}  // namespace anygemm::test
