// Tests that self-tests catch a driver that miscompiles a kernel.
#include "host/managed/self_test/self_test.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <functional>
#include <set>
#include <span>

#include "host/managed/user_files/cache_file.h"
#include "host/ops/attention/planner.h"
#include "host/ops/attention/self_test_problem.h"
#include "host/ops/attention/shader_interface.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/self_test_problem.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/plan/pipeline_variants.h"
#include "tests/device/saved_devices.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"
#include "tests/support/attention.h"

namespace anygemm::test {
namespace {

using namespace host;

// A driver that miscompiles some pipelines, so that they leave out the last term of each sum, or do as
// `spoil` makes their arguments say.
class Miscompiler {
 public:
  Miscompiler() {
    require(Feature::software_driver);
    options.self_test = true;
    options.cache_directory = folder.path();
    collect_warnings(options, warnings);
    ANYGEMM_REPLACE(shim_, vkCreateComputePipelines,
                    [this](auto real, VkDevice on, auto cache, uint32_t count,
                           const VkComputePipelineCreateInfo* info, auto allocator, VkPipeline* made) {
                      const VkResult result = real(on, cache, count, info, allocator, made);
                      const VkSpecializationInfo& constants = *info->stage.pSpecializationInfo;
                      const std::span values(static_cast<const uint32_t*>(constants.pData),
                                             constants.mapEntryCount);
                      faulty_.erase(*made);
                      if (std::ranges::equal(values, faulty_constants)) faulty_.insert(*made);
                      return result;
                    });
    ANYGEMM_REPLACE(shim_, vkCmdBindPipeline,
                    [this](auto real, auto commands, auto point, VkPipeline pipeline) {
                      is_faulty_bound_ = faulty_.contains(pipeline);
                      real(commands, point, pipeline);
                    });
    ANYGEMM_REPLACE(shim_, vkCmdPushConstants,
                    [this](auto real, auto commands, auto layout, auto stages, uint32_t offset,
                           uint32_t bytes, const void* values) {
                      std::array<uint32_t, kPushWords> push{};
                      std::copy_n(static_cast<const uint32_t*>(values), push.size(), push.begin());
                      if (is_faulty_bound_) spoil(push);
                      real(commands, layout, stages, offset, bytes, push.data());
                    });
    ANYGEMM_REPLACE(shim_, vkGetPhysicalDeviceProperties, [this](auto real, auto on, auto* properties) {
      real(on, properties);
      properties->driverVersion += driver_updates;
    });
    ANYGEMM_REPLACE(shim_, vkGetPhysicalDeviceProperties2, [this](auto real, auto on, auto* properties) {
      real(on, properties);
      properties->properties.driverVersion += driver_updates;
    });
  }

  // Gives the submissions that preparing took.
  uint64_t prepare_on(Device& on) const {
    const uint64_t before = on.counters().submissions;
    std::ignore = on.prepare(sample.problem());
    return on.counters().submissions - before;
  }

  const ScratchFolder folder;
  DeviceOptions options = Shim::options();
  std::vector<std::string> warnings;
  const Case sample{plain_problem(24, 2, 24)};
  const Plan favourite = make_plan(sample.problem(), device().facts());
  const std::string favourite_name = favourite.kernel.substr(0, favourite.kernel.find('/'));
  std::vector<uint32_t> faulty_constants = favourite.pipelines.front().constants;
  std::function<void(std::span<uint32_t>)> spoil = [](std::span<uint32_t> push) {
    --push[static_cast<size_t>(GemmWord::k)];
  };
  uint32_t driver_updates = 0;

 private:
  Shim shim_;
  std::set<VkPipeline> faulty_;
  bool is_faulty_bound_ = false;
};

TEST_CASE_METHOD(Miscompiler, "a kernel that gives garbage fails its self-test", "[device][runtime]") {
  SECTION("without the test, its results are wrong") {
    options.self_test = false;
    Device trusting(options);
    CHECK(!run_case(sample, {}, trusting).passed);
  }
  SECTION("it is reported once, and the next is used") {
    Device wary(options);
    for (int call = 0; call < 2; ++call) CHECK(run_case(sample, {}, wary).passed);
    CHECK(!wary.prepare(sample.problem()).plan().kernel.starts_with(favourite_name + "/"));
    REQUIRE(warnings.size() == 1);
    CHECK(warnings[0].find(favourite_name + " failed its self-test") != std::string::npos);
  }
  SECTION("if it was forced, that is an error, and the device goes on") {
    Device wary(options);
    check_fails([&] { run_case(sample, {.forced_kernel = favourite.kernel}, wary); }, Failure::driver,
                favourite_name + " failed its self-test");
    CHECK(run_case(sample, tiny_kernel(), wary).passed);
  }
}

TEST_CASE_METHOD(Miscompiler, "verdicts last until the driver or the library changes", "[device][runtime]") {
  options.disk_cache = true;
  {
    Device first(options);
    CHECK(prepare_on(first) > 0);
    CHECK(prepare_on(first) == 0);
  }
  const std::vector<std::filesystem::path> files = folder.files();
  const auto file = std::ranges::find_if(
      files, [](const auto& path) { return path.filename().string().starts_with("self-tests-"); });
  REQUIRE(file != files.end());
  warnings.clear();
  faulty_constants.clear();
  const auto check_tested_again = [&] {
    Device later(options);
    CHECK(prepare_on(later) > 0);
    CHECK(later.prepare(sample.problem()).plan().kernel == favourite.kernel);
  };

  SECTION("another process tests nothing, and still reports the failure") {
    Device second(options);
    CHECK(prepare_on(second) == 0);
    CHECK(second.prepare(sample.problem()).plan().kernel != favourite.kernel);
    REQUIRE(warnings.size() == 1);
    CHECK(warnings[0].find(file->filename().string()) != std::string::npos);
  }
  SECTION("a new driver is tested afresh") {
    driver_updates = 1;
    check_tested_again();
  }
  SECTION("as is one whose verdicts are of another version") {
    const VkPhysicalDeviceProperties properties = Adapter(device().handles().physical_device).properties();
    CacheFile verdicts(folder.path(),
                       {properties.vendorID, properties.deviceID, properties.driverVersion,
                        std::to_array(properties.pipelineCacheUUID)},
                       {}, CacheKind::self_tests);
    std::vector<std::byte> data = verdicts.load();
    data.at(std::string_view("anygemm ").size()) = std::byte{'x'};
    verdicts.save(data);
    check_tested_again();
  }
  SECTION("or damaged") {
    std::ofstream(*file, std::ios::app) << "passed";
    check_tested_again();
    REQUIRE(!warnings.empty());
    CHECK(warnings[0].find("is damaged") != std::string::npos);
  }
}

TEST_CASE("a self-test compiles nothing more, and needs none of the caller's memory", "[device][runtime]") {
  DeviceOptions options = device_options();
  options.self_test = true;
  options.memory.total_bytes = 1024;
  options.load_percent = 50;
  Device wary(options);
  const CompiledPlan compiled = wary.prepare(plain_problem(500, 300, 64), tiny_kernel("/split4"));
  CHECK(wary.counters().submissions > 0);
  CHECK(wary.context().compiled_pipelines() == compiled.plan().pipelines.size());
}

// Returns whether the self-test problem takes only pipelines of the plan.
bool check_self_test_problem(const Request& request, const DeviceFacts& facts) {
  const Plan plan = plan_request(request, facts, {.slice_seconds = 0.01});
  if (!has_kernel_to_test(request, plan)) return true;
  const SelfTestProblem small = self_test_problem(request, plan, facts);
  Problem problem = small.problem;
  if (small.a_packing != Packing::none)
    problem.a = make_packing_plan(small.problem, Operand::a, Direction::pack, facts).packed;
  if (small.b_packing != Packing::none)
    problem.b = make_packing_plan(small.problem, Operand::b, Direction::pack, facts).packed;
  const bool is_grouped = !std::holds_alternative<Problem>(request);
  Plan small_plan =
      plan_request(is_grouped ? Request(std::vector(2, problem)) : problem, facts, small.options);
  borrow_pipelines(small_plan, plan);
  const uint64_t terms = problem.m * problem.n * problem.k * problem.batch_count[0] * problem.batch_count[1];
  return terms < 128'000'000 && std::ranges::all_of(small_plan.pipelines, [&](const PipelineKey& key) {
           return std::ranges::find(plan.pipelines, key) != plan.pipelines.end();
         });
}

TEST_CASE("every GEMM has a small one that takes the same pipelines", "[runtime][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (uint64_t seed = 0; seed < 120; ++seed) {
      Problem problem = random_problem(seed, {.max_dimension = 5000,
                                              .max_multiplications = uint64_t{1} << 36,
                                              .quantized = seed % 3 == 1,
                                              .int8 = seed % 6 == 2,
                                              .routed = seed % 5 == 0});
      CAPTURE(facts.name, seed, describe(problem));
      CHECK(check_self_test_problem(problem, facts));
      if (!is_used(problem, Operand::a)) continue;
      if (problem.routing.experts == 0 && problem.batch_count == std::array<uint64_t, 2>{1, 1})
        CHECK(check_self_test_problem(std::vector(3, problem), facts));
      const Problem plain = problem;
      problem.a = make_packing_plan(plain, Operand::a, Direction::pack, facts).packed;
      CHECK(check_self_test_problem(problem, facts));
      problem.b = make_packing_plan(plain, Operand::b, Direction::pack, facts).packed;
      CHECK(check_self_test_problem(problem, facts));
    }
  }
}

TEST_CASE_METHOD(Miscompiler, "a kernel of attention that drops a key fails its self-test",
                 "[device][runtime]") {
  Attention attention = small_attention(1, 40);
  attention.narrowing = {};
  const AttentionCase test_case(attention);
  const Plan best = make_attention_plan(attention, device().facts());
  const std::string name = name_of(parse_attention_kernel(best.kernel).kernel);
  faulty_constants = best.pipelines.front().constants;
  spoil = [](std::span<uint32_t> push) { --push[static_cast<size_t>(attention_shaders::Word::key_count)]; };
  const auto is_right_on = [&](Device& on) { return test_case.verdict(run_guarded(on, test_case)).passed; };

  SECTION("without the test, its results are wrong") {
    options.self_test = false;
    Device trusting(options);
    CHECK(!is_right_on(trusting));
  }
  SECTION("the next is used, and a later process tests nothing") {
    options.disk_cache = true;
    {
      Device wary(options);
      for (int call = 0; call < 2; ++call) CHECK(is_right_on(wary));
      REQUIRE(warnings.size() == 1);
      CHECK(warnings[0].find(name + " failed its self-test") != std::string::npos);
    }
    Device later(options);
    CHECK(!later.prepare(attention).plan().kernel.starts_with(name + "/"));
    CHECK(later.counters().submissions == 0);
    check_fails([&] { std::ignore = later.prepare(attention, {.forced_kernel = best.kernel}); },
                Failure::driver, name + " failed its self-test");
  }
}

TEST_CASE_METHOD(Miscompiler, "attention's self-test runs each of its passes, and compiles nothing more",
                 "[device][runtime]") {
  // A pass reads so long a mask, and another merges the split.
  const Attention attention = small_attention(64, 200'000);
  const PlanOptions kernel = small_kernels(attention, 8).back();
  options.submission_seconds = 600;
  const Plan plan = make_attention_plan(attention, device().facts(), kernel);
  REQUIRE(plan.pipelines.size() >= 3);
  const auto check_caught = [&] {
    Device wary(options);
    check_fails([&] { std::ignore = wary.prepare(attention, kernel); }, Failure::driver,
                "failed its self-test");
  };

  SECTION("on a sound driver") {
    Device wary(options);
    const CompiledPlan compiled = wary.prepare(attention, kernel);
    CHECK(wary.counters().submissions > 0);
    CHECK(wary.context().compiled_pipelines() == compiled.plan().pipelines.size());
  }
  SECTION("the first pass takes seen steps for hidden") {
    faulty_constants = plan.pipelines[0].constants;
    spoil = [](std::span<uint32_t> push) {
      push[static_cast<size_t>(attention_shaders::Word::key_count)] = 0;
    };
    check_caught();
  }
  SECTION("the merge leaves out a chunk") {
    faulty_constants = plan.pipelines[2].constants;
    spoil = [](std::span<uint32_t> push) {
      push[static_cast<size_t>(attention_shaders::MergeWord::chunks)] /= 2;
    };
    check_caught();
  }
}

TEST_CASE("random attentions pass their self-tests on a sound driver", "[device][runtime][exhaustive]") {
  DeviceOptions options = device_options();
  options.self_test = true;
  Device wary(options);
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    const Attention attention = random_attention(seed, 600, 20'000);
    CAPTURE(seed, describe(attention));
    // A forced kernel that failed would be refused.
    CHECK_NOTHROW(wary.prepare(attention, random_kernel(seed, attention, wary.facts())));
  }
}

// The pipelines of the self-test that the plan lacks, and those of the plan that the self-test does not run.
std::pair<size_t, size_t> differences_of_self_test(const Attention& attention, const DeviceFacts& facts) {
  const Plan plan =
      make_attention_plan(attention, facts, {.slice_seconds = 0.01, .listing = Listing::window});
  if (!has_kernel_to_test(attention, plan)) return {};
  const SelfTestAttention small = self_test_attention(attention, plan, facts);
  Plan small_plan = make_attention_plan(small.attention, facts, small.options);
  borrow_pipelines(small_plan, plan);
  for (const Operand operand : kAttentionTensors) CHECK(extent_bytes(small.attention, operand) <= 32U << 20U);
  const auto count_lacking = [](const Plan& x, const Plan& y) {
    return std::ranges::count_if(x.pipelines, [&](const PipelineKey& key) {
      return std::ranges::count(y.pipelines, without_slicing(key), without_slicing) == 0;
    });
  };
  return {count_lacking(small_plan, plan), count_lacking(plan, small_plan)};
}

TEST_CASE("every attention has a small one that takes the same pipelines", "[runtime][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (uint64_t seed = 0; seed < 60; ++seed) {
      Attention attention = random_attention(seed, 600, seed % 2 == 0 ? 300 : 40'000);
      if (attention.keys > 300) attention = with_dense_strides(attention);
      CAPTURE(facts.name, seed, describe(attention));
      const auto [foreign, untested] = differences_of_self_test(attention, facts);
      CHECK(foreign == 0);
      // Under a narrow window, only thousands of queries give the mask a pass of its own.
      CHECK(untested <= (attention.window != 0 ? 1U : 0U));
    }
  }
}

TEST_CASE("huge strides leave attention's self-test small", "[runtime]") {
  const auto with_stride = [](TensorDesc Attention::*tensor, uint64_t TensorDesc::*stride, uint64_t value) {
    Attention attention = small_attention(20, 100);
    attention.*tensor.*stride = value;
    return differences_of_self_test(attention, saved_device("nvidia-h100"));
  };
  using Counts = std::pair<size_t, size_t>;
  CHECK(with_stride(&Attention::v, &TensorDesc::element_stride, 131'072) == Counts{0, 0});
  CHECK(with_stride(&Attention::mask, &TensorDesc::element_stride, 4096) == Counts{0, 0});
  CHECK(with_stride(&Attention::output, &TensorDesc::row_stride, uint64_t{1} << 33U) == Counts{0, 0});
  // Another pipeline stands in for the main one.
  CHECK(with_stride(&Attention::v, &TensorDesc::element_stride, 1U << 30U) == Counts{1, 1});
  CHECK(with_stride(&Attention::k, &TensorDesc::head_stride, uint64_t{1} << 33U) == Counts{1, 1});
}

}  // namespace
}  // namespace anygemm::test
