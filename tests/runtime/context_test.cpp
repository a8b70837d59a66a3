// Tests the embedded layer as an engine uses it.
#include "host/embedded/context.h"

#include <catch2/catch_test_macros.hpp>
#include <future>
#include <latch>
#include <set>
#include <tuple>
#include <vector>

#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

// The shared device plays the engine.
ContextInfo engine_info() {
  const DeviceHandles& handles = device().handles();
  return {.physical_device = handles.physical_device,
          .device = handles.device,
          .create_info = handles.create_info};
}

ContextInfo engine_info_through_shim() {
  ContextInfo info = engine_info();
  info.physical_device.get_instance_proc_addr = Shim::entry_point();
  return info;
}

Operands with_workspace(Operands operands, const Buffer& workspace) {
  operands[Operand::workspace] = workspace.span();
  return operands;
}

TEST_CASE("the embedded layer neither submits, waits nor allocates", "[device][runtime]") {
  const Case test_case(plain_problem(40, 30, 200));
  const ResidentCase uploaded(test_case);
  Shim shim;
  const CompiledPlan compiled =
      Context(engine_info_through_shim()).prepare(test_case.problem(), small_kernel("/split3"));
  const Buffer workspace = device().allocate(compiled.plan().workspace_bytes);
  // The context is gone by now, and the plan still works.
  device().submit(
      [&](VkCommandBuffer commands) {
        compiled.record(commands, with_workspace(uploaded.operands(), workspace));
      },
      0);
  uploaded.check_output();

  const std::set<std::string> names = shim.names_looked_up();
  CHECK(names.contains("vkCmdDispatch"));
  for (const std::string& name : names) {
    for (const char* forbidden : {"Submit", "Wait", "Allocate", "CreateBuffer"}) {
      CAPTURE(name);
      CHECK(name.find(forbidden) == std::string::npos);
    }
  }
}

TEST_CASE("only needed pipelines compile, once, into the engine's cache", "[device][runtime]") {
  Shim shim;
  std::vector<VkPipelineCache> caches;
  ANYGEMM_REPLACE(shim, vkCreateComputePipelines,
                  [&](auto real, VkDevice on, VkPipelineCache cache, auto... rest) {
                    caches.push_back(cache);
                    return real(on, cache, rest...);
                  });
  ContextInfo info = engine_info_through_shim();
  info.pipeline_cache = device().handles().pipeline_cache;
  const Context context(info);
  CHECK(caches.empty());

  std::set<PipelineKey> needed;
  for (const uint64_t rows : {64, 64, 100, 128, 512}) {
    const CompiledPlan compiled = context.prepare(plain_problem(rows, 64, 64), small_kernel("/split1"));
    needed.insert(compiled.plan().pipelines.begin(), compiled.plan().pipelines.end());
  }
  CHECK(needed.size() < 5);
  CHECK(caches == std::vector(needed.size(), info.pipeline_cache));
  CHECK(context.compiled_pipelines() == needed.size());
}

TEST_CASE("threads that prepare at once share one compilation", "[device][runtime]") {
  constexpr int kThreads = 8;
  const Context context(engine_info());
  std::latch start(kThreads);
  std::vector<std::future<size_t>> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      return context.prepare(plain_problem(32, 32, 256), small_kernel("/split2")).plan().pipelines.size();
    }));
  }
  for (auto& thread : threads) {
    const size_t needed = thread.get();
    CHECK(context.compiled_pipelines() == needed);
  }
}

TEST_CASE("slices submitted apart give the GEMM, and every workgroup leaves its mark", "[device][runtime]") {
  const Case test_case(plain_problem(130, 140, 150));
  const ResidentCase uploaded(test_case);
  PlanOptions options = small_kernel();
  options.slice_seconds = device().context().prepare(test_case.problem(), options).plan().seconds / 4;
  const CompiledPlan compiled = device().context().prepare(test_case.problem(), options);
  REQUIRE(compiled.plan().slices.size() > 1);

  const Buffer workspace = device().allocate(compiled.plan().workspace_bytes);
  const Buffer marks = device().allocate(sizeof(uint32_t));
  device().fill(marks, 0, marks.bytes(), 0);
  Operands operands = with_workspace(uploaded.operands(), workspace);
  operands[Operand::marks] = marks.span();
  for (size_t slice = 0; slice < compiled.plan().slices.size(); ++slice) {
    device().submit([&](VkCommandBuffer commands) { compiled.record_slice(slice, commands, operands); }, 0);
  }
  uploaded.check_output();

  uint32_t marked = 0;
  device().download(marks, 0, std::as_writable_bytes(std::span(&marked, 1)));
  uint32_t workgroups = 0;
  for (const Dispatch& dispatch : compiled.plan().dispatches) workgroups += dispatch.workgroups;
  CHECK(marked == workgroups);
}

TEST_CASE("a recording with a bad argument records nothing", "[device][runtime]") {
  const Case test_case(plain_problem(16, 16, 256));
  const ResidentCase uploaded(test_case);
  Shim shim;
  int commands_recorded = 0;
  ANYGEMM_REPLACE(shim, vkCmdBindPipeline, [&](auto...) { ++commands_recorded; });
  ANYGEMM_REPLACE(shim, vkCmdDispatch, [&](auto...) { ++commands_recorded; });
  const CompiledPlan compiled =
      Context(engine_info_through_shim()).prepare(test_case.problem(), small_kernel("/split2"));
  const Buffer workspace = device().allocate(compiled.plan().workspace_bytes);
  const Operands good = with_workspace(uploaded.operands(), workspace);
  Operands short_d = good;
  short_d[Operand::d].bytes -= 1;

  constexpr Failure kInvalid = Failure::invalid_argument;
  device().time([&](VkCommandBuffer commands) {
    check_fails([&] { compiled.record(commands, uploaded.operands()); }, kInvalid, "workspace is null");
    check_fails([&] { compiled.record(commands, short_d); }, kInvalid, "d is too small");
    check_fails([&] { compiled.record_slice(1, commands, good); }, kInvalid, "slice is 1");
    check_fails([&] { compiled.record(VK_NULL_HANDLE, good); }, kInvalid, "commands is null");
  });
  CHECK(commands_recorded == 0);
}

TEST_CASE("masked facts reach the planner", "[device][runtime]") {
  Problem problem = plain_problem(8, 8, 8);
  problem.a.type = problem.b.type = problem.d.type = Type::f64;
  {
    DeviceFacts facts = device().facts();
    facts.float64 = false;
    const MaskedFacts masked(facts);
    check_fails([&] { std::ignore = device().prepare(problem); }, Failure::unsupported, "shaderFloat64");
  }
  CHECK(device().facts().float64 == has(Feature::float64));
}

TEST_CASE("pipeline statistics are captured on request", "[device][runtime]") {
  CHECK(device().prepare(plain_problem(32, 32, 32), small_kernel()).statistics().empty());
  require(Feature::pipeline_statistics);
  DeviceOptions options = device_options();
  options.capture_statistics = true;
  const CompiledPlan compiled = Device(options).prepare(plain_problem(32, 32, 32), small_kernel());
  const std::vector<PipelineStatistics> all = compiled.statistics();
  REQUIRE(all.size() == compiled.plan().pipelines.size());
  CHECK(all[0].module == compiled.plan().pipelines[0].module);
  CHECK(!all[0].statistics.empty());
}

}  // namespace
}  // namespace anygemm::test
