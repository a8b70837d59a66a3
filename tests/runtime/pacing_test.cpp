// The time budget, the load limit and the largest batch, on a driver with a simulated clock.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <set>
#include <vector>

#include "host/managed/submission/pace.h"
#include "host/managed/submission/ramp.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/simulated_gpu.h"

namespace anygemm::test {
namespace {

using namespace host;
using Submitted = SimulatedGpu::Submitted;

double longest_of(const std::vector<Submitted>& submissions) {
  return std::ranges::max(submissions, {}, &Submitted::seconds).seconds;
}

// A GEMM of many tiles, and its bits when it is done in one dispatch. D is C, so a tile that was computed
// twice would show, as would one that was left out.
class LongGemm {
 public:
  LongGemm() {
    require(Feature::software_driver);
    const CompiledPlan compiled = device().context().prepare(case_.problem(), kernel);
    whole = compiled.plan();
    REQUIRE(whole.dispatches.size() == 1);
    const ResidentCase uploaded(case_);
    device().submit([&](VkCommandBuffer commands) { compiled.record(commands, uploaded.operands()); }, 0);
    bits_ = uploaded.output();
  }

  [[nodiscard]] const Problem& problem() const { return case_.problem(); }

  // Checks the bits, and gives the submissions.
  std::vector<Submitted> run(Device& on, const CompiledPlan& compiled) {
    const ResidentCase uploaded(case_, on);
    gpu.take_submissions();
    measured_seconds = on.run(compiled, uploaded.operands());
    CHECK((uploaded.output() == bits_));
    return gpu.take_submissions();
  }
  std::vector<Submitted> run(Device& on) { return run(on, on.prepare(problem(), kernel)); }

  Shim shim;
  SimulatedGpu gpu{shim};
  const PlanOptions kernel = small_kernel("/split1");
  Plan whole;
  double measured_seconds = 0;

 private:
  Case case_{{.m = 768, .n = 768, .k = 8, .beta = 1}, {.d_is_c = true}};
  std::vector<std::byte> bits_;
};

TEST_CASE_METHOD(LongGemm, "a watchdog kills a GEMM in one piece, and spares it in slices",
                 "[device][runtime]") {
  // The device is twenty times as slow as the planner thinks, and the GEMM takes four watchdogs.
  const double seconds = 20 * whole.seconds;
  gpu.set_speed(whole, seconds);
  gpu.set_watchdog(seconds / 4);
  DeviceOptions options = Shim::options();

  options.submission_seconds = 100 * seconds;
  {
    Device unguarded(options);
    check_fails([&] { run(unguarded); }, Failure::device_lost, "lost");
  }
  options.submission_seconds = seconds / 8;
  Device guarded(options);
  CHECK(longest_of(run(guarded)) <= options.submission_seconds);
  CHECK(guarded.counters().longest_submission <= options.submission_seconds);
  CHECK(std::abs(measured_seconds / seconds - 1) < 0.01);
}

TEST_CASE_METHOD(LongGemm, "slices follow the pace as it is learnt", "[device][runtime]") {
  gpu.set_speed(whole, whole.seconds);
  DeviceOptions options = Shim::options();
  const double budget = options.submission_seconds = whole.seconds / 4;
  Device paced(options);
  const CompiledPlan cautious = paced.prepare(problem(), kernel);
  CHECK(cautious.options().slowness == Pace::kFirstSlowness);

  SECTION("they grow within the first GEMM, and a plan that is kept starts from there") {
    const std::vector<Submitted> first = run(paced, cautious);
    CHECK(first.front().seconds < budget / 16);
    CHECK(longest_of(first) <= budget);
    // Dispatches grow too, and are not just gathered into fewer submissions.
    CHECK(std::ranges::max(first, {}, &Submitted::most_workgroups).most_workgroups >=
          4 * first.front().most_workgroups);
    CHECK(first.size() < cautious.plan().slices.size() / 3);

    const std::vector<Submitted> second = run(paced, cautious);
    CHECK(second.size() <= 16);
    CHECK(longest_of(second) <= budget);
  }
  SECTION("they shrink within a GEMM, when the device slows down") {
    run(paced, cautious);
    const CompiledPlan informed = paced.prepare(problem(), kernel);
    gpu.set_speed(whole, 4 * whole.seconds);
    const std::vector<Submitted> slow = run(paced, informed);
    REQUIRE(slow.front().seconds > budget);
    // Only those overrun that were in flight before the first was measured.
    CHECK(std::ranges::count_if(slow, [&](const Submitted& each) { return each.seconds > budget; }) <= 5);
    CHECK(longest_of(run(paced, informed)) <= budget);
  }
  SECTION("on a device that is slower than any guess, only the first overruns") {
    gpu.set_speed(whole, 48 * whole.seconds);
    paced.set_limits({.submission_seconds = 8 * budget});
    const std::vector<Submitted> slow = run(paced);
    REQUIRE(slow.front().seconds > 8 * budget);
    CHECK(longest_of({slow.begin() + 1, slow.end()}) <= 8 * budget);
  }
}

TEST_CASE_METHOD(LongGemm, "the load rises from idle to its limit in steps", "[device][runtime]") {
  gpu.set_speed(whole, 0.1);
  DeviceOptions options = Shim::options();
  options.submission_seconds = 0.04;

  SECTION("under a limit") {
    options.load_percent = 80;
    Device limited(options);
    CHECK(limited.ramped_load_percent() == 80 / Ramp::kSteps);
    // A plan of the embedded layer knows nothing of the device's limits.
    const CompiledPlan compiled = limited.context().prepare(problem(), kernel);
    std::vector<uint32_t> widths;
    for (int turn = 0; turn < 20 && limited.ramped_load_percent() < 80; ++turn) {
      for (const Submitted& each : run(limited, compiled)) widths.push_back(each.most_workgroups);
    }
    REQUIRE(limited.ramped_load_percent() == 80);
    const uint32_t cap = limited.prepare(problem(), kernel).plan().dispatches.front().workgroups;
    CHECK(cap < whole.workgroups);
    CHECK(run(limited, compiled).front().most_workgroups == cap);
    CHECK(widths.front() <= cap / Ramp::kSteps + 1);
    CHECK(std::ranges::max(widths) <= cap);
    CHECK(std::set(widths.begin(), widths.end()).size() >= Ramp::kSteps - 1);

    limited.set_limits({.load_percent = 40});
    CHECK(limited.ramped_load_percent() == 40 / Ramp::kSteps);
  }
  SECTION("but not at 100%") {
    options.submission_seconds = 100;
    Device unlimited(options);
    CHECK(unlimited.ramped_load_percent() == 100);
    const std::vector<Submitted> submissions = run(unlimited);
    REQUIRE(submissions.size() == 1);
    CHECK(submissions.front().most_workgroups == whole.workgroups);
  }
}

TEST_CASE_METHOD(LongGemm, "no submission has more tiles than the largest batch would", "[device][runtime]") {
  gpu.set_speed(whole, whole.seconds);
  DeviceOptions options = Shim::options();
  options.submission_seconds = 100;
  options.max_batch = problem().n / 6;
  Device limited(options);
  for (const CompiledPlan& compiled :
       {limited.prepare(problem(), kernel), limited.context().prepare(problem(), kernel)}) {
    const std::vector<Submitted> submissions = run(limited, compiled);
    CHECK(submissions.size() == 6);
    for (const Submitted& each : submissions) CHECK(each.tiles == whole.workgroups / 6);
  }
}

TEST_CASE("a GEMM that is cut again on the way compiles nothing more", "[device][runtime]") {
  require(Feature::software_driver);
  const Case test_case(plain_problem(512, 512, 64));
  const PlanOptions kernel = small_kernel("/split1");
  const ResidentCase in_one(test_case);
  const CompiledPlan whole = device().context().prepare(test_case.problem(), kernel);
  device().submit([&](VkCommandBuffer commands) { whole.record(commands, in_one.operands()); }, 0);

  Shim shim;
  SimulatedGpu gpu(shim);
  gpu.set_speed(whole.plan(), whole.plan().seconds / 16);
  DeviceOptions options = Shim::options();
  options.submission_seconds = whole.plan().seconds / 8;
  Device paced(options);
  // At first even k is cut, by a pipeline that can resume from partial sums. The rest has no need of that.
  const CompiledPlan cautious = paced.prepare(test_case.problem(), kernel);
  REQUIRE(cautious.plan().pipelines != whole.plan().pipelines);
  const ResidentCase sliced(test_case, paced);
  paced.run(cautious, sliced.operands());
  CHECK(gpu.take_submissions().size() < cautious.plan().slices.size() / 3);
  CHECK(paced.context().compiled_pipelines() == 1);
  CHECK((sliced.output() == in_one.output()));
}

TEST_CASE("a GEMM that hostile inputs would slow is prepared as it will run", "[device][runtime]") {
  require(Feature::software_driver);
  Problem problem = plain_problem(32, 32, 4096);
  problem.determinism = Determinism::portable;
  const Case test_case(problem);
  const PlanOptions kernel = small_kernel("/split1");
  const Plan whole = plan_request(test_case.problem(), device().facts(), kernel);
  // Without that rounding, every input takes the slow path.
  const bool has_headroom = device().facts().rounds_to_nearest;
  REQUIRE((whole.headroom > 1) == has_headroom);

  Shim shim;
  SimulatedGpu gpu(shim);
  DeviceOptions options = Shim::options();
  // A slice has room for the headroom or for an unknown pace, but not for both.
  options.submission_seconds = 2.2 * std::max(Pace::kFirstSlowness, whole.headroom) * whole.seconds;
  Device paced(options);
  const CompiledPlan compiled = paced.prepare(test_case.problem(), kernel);
  CHECK((compiled.plan().slices.size() > 1) == has_headroom);
  const size_t prepared = paced.context().compiled_pipelines();
  const ResidentCase resident(test_case, paced);
  paced.run(compiled, resident.operands());
  CHECK(paced.context().compiled_pipelines() == prepared);
}

TEST_CASE("the ramp takes a step for each spell of work, and starts again after a pause", "[runtime]") {
  using namespace std::chrono_literals;
  Ramp ramp;
  Ramp::Clock::time_point now{1h};
  const auto work = [&](std::chrono::milliseconds length) {
    const double seconds = std::chrono::duration<double>(length).count();
    ramp.submitted(now, seconds);
    ramp.completed(now, seconds, seconds);
    now += length;
    return ramp.load_percent(80, now);
  };
  CHECK(ramp.load_percent(100, now) == 100);
  CHECK(ramp.load_percent(1, now) == 1);
  CHECK(ramp.load_percent(80, now) == 10);
  CHECK(work(20ms) == 10);
  CHECK(work(20ms) == 20);
  CHECK(work(3000ms) == 30);
  for (const uint32_t percent : {40, 50, 60, 70, 80, 80}) CHECK(work(30ms) == percent);
  CHECK(ramp.load_percent(80, now + 900ms) == 80);

  // This one is seen to be complete only after the pause, and does not count towards the new ramp.
  const Ramp::Clock::time_point before_pause = now;
  ramp.submitted(now, 0.5);
  CHECK(ramp.load_percent(80, now + 1400ms) == 80);
  now += 1600ms;
  CHECK(ramp.load_percent(80, now) == 10);
  ramp.submitted(now, 0.01);
  ramp.completed(before_pause, 0.5, 0.5);
  CHECK(ramp.load_percent(80, now) == 10);

  // However many complete together, the next work is only one step up.
  for (int i = 0; i < 3; ++i) ramp.submitted(now, 0.05);
  for (int i = 0; i < 3; ++i) ramp.completed(now, 0.05, 0.05);
  CHECK(ramp.load_percent(80, now) == 20);
}

}  // namespace
}  // namespace anygemm::test
