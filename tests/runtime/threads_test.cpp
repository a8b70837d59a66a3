// These also run under ThreadSanitizer.
#include <catch2/catch_test_macros.hpp>
#include <future>
#include <latch>
#include <vector>

#include "host/managed/streaming/host_gemm.h"
#include "host/managed/submission/trace.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr uint64_t kThreads = 8;

void check_on_each_thread(const std::function<Verdict(uint64_t thread)>& work) {
  std::latch start(kThreads);
  std::vector<std::future<Verdict>> threads;
  threads.reserve(kThreads);
  for (uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return work(thread);
    }));
  }
  for (auto& thread : threads) check_passed(thread.get());
}

// On host memory and in buffers by turns. Half of the threads take turns with the one workspace.
Verdict multiply_often(Device& on, uint64_t thread, int calls) {
  const Case test_case(plain_problem(40 - thread, 12 + thread, 128), {.seed = thread});
  const PlanOptions kernel = small_kernel(thread % 2 == 0 ? "/split1" : "/split4");
  Verdict verdict{.passed = true};
  for (int call = 0; call < calls && verdict.passed; ++call) {
    if (call % 2 == 0) {
      std::vector<std::byte> output = test_case.bytes(Operand::d);
      multiply_on_host_memory(on, test_case.problem(), test_case.host_operands(output), kernel);
      verdict = test_case.verdict(output);
    } else {
      verdict = run_case(test_case, kernel, on);
    }
    on.submit(
        "nothing", [](const Recording&) {}, 0.01);
    verdict.passed = verdict.passed && on.counters().validation_errors == 0 && on.slowness("nothing") > 0 &&
                     on.ramped_load_percent() <= on.limits().load_percent;
  }
  return verdict;
}

// With all that a device can share among threads.
DeviceOptions options_in(const ScratchFolder& folder) {
  DeviceOptions options = device_options();
  options.load_percent = 90;
  options.self_test = options.disk_cache = true;
  options.cache_directory = folder.path();
  options.trace = std::make_shared<Trace>(folder.path() / "trace.json");
  return options;
}

TEST_CASE("eight threads make their first call at once", "[device][runtime][threads][wide]") {
  const ScratchFolder folder;
  Device fresh(options_in(folder));
  check_on_each_thread([&](uint64_t thread) { return multiply_often(fresh, thread, 10); });
}

TEST_CASE("eight threads open a device each, with one cache and one trace", "[device][runtime][threads]") {
  const ScratchFolder folder;
  DeviceOptions options = options_in(folder);
  options.instance.validation = Validation::off;
  check_on_each_thread([&](uint64_t thread) {
    Device own(options);
    const Case test_case(plain_problem(9, 5, 16), {.seed = thread});
    return run_case(test_case, tiny_kernel(), own);
  });
  CHECK(folder.files().size() == 3);
}

}  // namespace
}  // namespace anygemm::test
