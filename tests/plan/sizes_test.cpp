// Planning stays within bounded memory, however many dispatches or groups a GEMM has.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <functional>
#include <vector>

#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/validate.h"
#include "host/ops/pack/packing.h"
#include "host/ops/update/update.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;

using Planner = std::function<Plan(const PlanOptions&)>;

// No dispatch fits this budget, so each is as small as it can be.
constexpr double kNoTime = 1e-12;

void check_windows_make_the_whole(const Planner& plan_with, PlanOptions options = {}) {
  options.slice_seconds = kNoTime;
  const Plan whole = plan_with(options);
  REQUIRE(whole.is_whole());
  options.listing = Listing::window;
  size_t windows = 0;
  for (; options.window_start < whole.dispatch_count; ++windows) {
    const Plan window = plan_with(options);
    REQUIRE(window.window_end == options.window_start + window.dispatches.size());
    REQUIRE(window.window_end > options.window_start);
    CHECK(window.dispatch_count == whole.dispatch_count);
    CHECK(window.workgroups == whole.workgroups);
    CHECK(window.workspace_bytes == whole.workspace_bytes);
    CHECK(window.pipelines == whole.pipelines);
    CHECK_THAT(window.seconds, Catch::Matchers::WithinRel(whole.seconds, 1e-9));
    size_t unlike = 0;
    for (const Dispatch& x : window.dispatches) {
      const Dispatch& y = whole.dispatches.at(options.window_start++);
      if (x.push != y.push || x.pipeline != y.pipeline || x.workgroups != y.workgroups ||
          x.barrier_before != y.barrier_before) {
        ++unlike;
      }
    }
    CHECK(unlike == 0);
  }
  CHECK(windows > 1);
}

TEST_CASE("the windows of a plan are its dispatches, in order", "[plan]") {
  const PlanOptions small{.forced_kernel = "vector-u1x1x4-w4x1x1-r1x1x1-b1/split2"};
  SECTION("with many tiles and rounds") {
    const Problem problem =
        GENERATE(Problem{.m = 130, .n = 37, .k = 100}, Problem{.m = 2, .n = 1, .k = 100001});
    check_windows_make_the_whole([&](const PlanOptions& options) { return make_plan(problem, {}, options); },
                                 small);
  }
  SECTION("with a matrix kernel that makes two attempts") {
    DeviceFacts facts{.shared_memory_bytes = 49152, .max_invocations = 1024, .full_subgroups = true};
    facts.matrix_shapes = {{MmaType::f16, 16, 16, 16}};
    const Problem problem{
        .m = 1000, .n = 130, .k = 32768, .a = {.type = Type::q4_0}, .narrowing = {.f16 = true}};
    check_windows_make_the_whole(
        [&](const PlanOptions& options) { return make_plan(problem, facts, options); },
        {.forced_kernel = "matrix"});
  }
  SECTION("with groups") {
    const std::vector groups(300, Problem{.m = 9, .n = 5, .k = 70});
    check_windows_make_the_whole([&](const PlanOptions& options) { return make_plan(groups, {}, options); },
                                 small);
  }
  SECTION("of a packing") {
    check_windows_make_the_whole([](const PlanOptions& options) {
      return make_packing_plan({.m = 5001, .n = 1, .k = 4099}, Operand::a, Direction::pack, {}, options).plan;
    });
  }
  SECTION("of an update") {
    check_windows_make_the_whole(
        [](const PlanOptions& options) { return make_update_plan({.m = 9001, .n = 9001}, {}, options); });
  }
}

TEST_CASE("a plan with too many dispatches is refused by the limit, or lists a window", "[plan]") {
  const auto check_bounded = [](const Planner& plan_with, PlanOptions options) {
    CHECK_THROWS_WITH(plan_with(options), ContainsSubstring("at most 1048576"));
    options.listing = Listing::whole_or_window;
    const Plan plan = plan_with(options);
    CHECK(plan.dispatch_count > kMaxDispatches);
    CHECK(plan.dispatches.size() <= 4096);
  };
  const auto cube = [](uint64_t side) {
    return [side](const PlanOptions& options) {
      return make_plan({.m = side, .n = side, .k = side}, {}, options);
    };
  };
  check_bounded(cube(16384), {.slice_seconds = kNoTime});
  check_bounded(cube(4000000), {.slice_seconds = 0.1});
  check_bounded(
      [](const PlanOptions& options) { return make_update_plan({.m = 1 << 20, .n = 1 << 20}, {}, options); },
      {.slice_seconds = kNoTime});
}

TEST_CASE("a hundred thousand groups are planned, and more than 2^20 are refused", "[plan][sweep]") {
  std::vector<Problem> groups;
  groups.reserve(100000);
  for (uint64_t group = 0; group < 100000; ++group) groups.push_back({.m = 1 + group % 40, .n = 8, .k = 16});
  const Plan plan = make_plan(groups, {}, {.slice_seconds = 1e-5});
  CHECK(plan.is_whole());
  CHECK(plan.later_groups.size() == groups.size() - 1);
  CHECK_NOTHROW(validate_group_count(1 << 20));
  CHECK_THROWS_WITH(validate_group_count((1 << 20) + 1), ContainsSubstring("the most is 1048576"));
}

}  // namespace
}  // namespace anygemm::test
