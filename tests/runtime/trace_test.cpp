// Tests the trace of submissions and kernels.
#include "host/managed/submission/trace.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "host/managed/submission/gpu_timer.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

struct Event {
  std::string name;
  int64_t start = 0;  // Nanoseconds.
  int64_t end = 0;
  uint64_t submission = 0;
  uint64_t workgroups = 0;
};

struct TraceFile {
  // By category. The parser refuses text that is not UTF-8.
  [[nodiscard]] std::map<std::string, std::vector<Event>> events() const {
    const auto trace = nlohmann::json::parse(text_of(path));
    CHECK(trace.at("otherData").at("format_version").get<int>() == 1);
    std::map<std::string, std::vector<Event>> all;
    for (const nlohmann::json& event : trace.at("traceEvents")) {
      const auto arguments = event.value("args", nlohmann::json::object());
      const int64_t start = std::llround(event.value("ts", 0.0) * 1e3);
      all[event.value("cat", "names")].push_back(
          {arguments.value("name", event.at("name").get<std::string>()), start,
           start + std::llround(event.value("dur", 0.0) * 1e3), arguments.value("submission", uint64_t{0}),
           arguments.value("workgroups", uint64_t{0})});
    }
    return all;
  }

  ScratchFolder folder;
  std::filesystem::path path = folder.path() / "trace.json";
};

// Perfetto drops spans of one track that overlap without nesting.
void check_in_order(const std::vector<Event>& track) {
  for (size_t i = 1; i < track.size(); ++i) CHECK(track[i - 1].end <= track[i].start);
}

TEST_CASE_METHOD(TraceFile, "a trace is whole JSON at every moment, whatever its text", "[runtime]") {
  Trace trace(path);
  CHECK(events()["note"].size() == 1);
  std::ignore = trace.add_device("a \"quoted\\\" \x01 \xC3\xA9 \xF0\x9F\x94\xA5");
  CHECK(events()["names"].at(0).name == "a \"quoted\\\" \x01 \xC3\xA9 \xF0\x9F\x94\xA5");
  trace.note("\xFF \xC0\x80 \xE0\x80\x80 \xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x82");
  CHECK(events()["note"].size() == 2);
}

TEST_CASE_METHOD(TraceFile, "a trace that is full ends with a warning", "[runtime]") {
  int warnings = 0;
  Trace trace(
      path, [&](Severity, std::string_view) { ++warnings; }, 2000);
  for (int step = 0; step < 1000; ++step) trace.note("step");
  CHECK(warnings == 1);
  CHECK(text_of(path).size() < 2200);
  CHECK(events()["note"].back().name.find("full") != std::string::npos);
  check_fails([&] { const Trace nowhere(path / "below a file"); }, Failure::invalid_argument,
              "cannot be written");
}

TEST_CASE_METHOD(TraceFile, "a trace shows every submission, and the kernels in it", "[device][runtime]") {
  Shim shim;
  bool has_timestamps = true;
  SECTION("by the device's clock") {}
  SECTION("or, where it has none, only the submissions") { has_timestamps = false; }
  ANYGEMM_REPLACE(shim, vkGetPhysicalDeviceQueueFamilyProperties,
                  [&](auto real, auto on, uint32_t* count, VkQueueFamilyProperties* families) {
                    real(on, count, families);
                    if (has_timestamps || families == nullptr) return;
                    for (auto& family : std::span(families, *count)) family.timestampValidBits = 0;
                  });
  DeviceOptions options = Shim::options();
  options.trace = std::make_shared<Trace>(path);
  const Case test_case(plain_problem(6, 5, 16));
  Plan plan;
  uint64_t submissions = 0;
  constexpr uint64_t kCrowd = GpuTimer::kMostKernels + 10;
  {
    Device traced(options);
    const ResidentCase uploaded(test_case, traced);
    const CompiledPlan compiled = traced.prepare(test_case.problem(), tiny_kernel("/split2"));
    plan = compiled.plan();
    traced.enqueue(compiled, uploaded.operands());
    uploaded.check_output();
    // It is still in flight when the device is closed.
    const auto crowd = [](Recording& recording) {
      for (uint64_t kernel = 0; kernel < kCrowd; ++kernel) recording.end_kernel("idle", 0);
    };
    traced.submit("crowd", crowd, 0);
    submissions = traced.counters().submissions;
  }

  auto all = events();
  REQUIRE(all["submission"].size() == submissions);
  CHECK(all["submission"].front().name == "upload");
  CHECK(all["submission"].back().name == "crowd");
  CHECK(all["submission"].at(submissions - 3).name == plan.kernel);
  CHECK(all["submission"].at(submissions - 3).end > all["submission"].at(submissions - 3).start);
  check_in_order(all["submission"]);
  check_in_order(all["kernel"]);
  REQUIRE(all["kernel"].size() == (has_timestamps ? plan.dispatches.size() + GpuTimer::kMostKernels + 1 : 0));
  uint64_t workgroups = 0;
  for (const Event& kernel : all["kernel"]) {
    const Event& submission = all["submission"].at(kernel.submission - 1);
    CHECK((kernel.start >= submission.start && kernel.end <= submission.end));
    workgroups += kernel.workgroups;
  }
  if (!has_timestamps) return;
  CHECK(all["kernel"].at(0).name == "vector_f32");
  CHECK(all["kernel"].at(1).name == "reduce_f32");
  CHECK(workgroups == plan.workgroups);
}

}  // namespace
}  // namespace anygemm::test
