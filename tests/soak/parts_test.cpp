// The parts of the soak test that need no device.
#include <algorithm>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/soak/growth_watch.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/monitor.h"
#include "host/tools/soak/recovery.h"
#include "host/tools/soak/schedule.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::soak;

constexpr uint64_t kMiB = uint64_t{1} << 20U;
constexpr uint64_t kGiB = uint64_t{1} << 30U;
constexpr Capacity kLargeGpu{.flops = 2e14, .memory_bytes = 64 * kGiB, .allocation_bytes = 4 * kGiB};

void write(const ScratchFolder& folder, const std::string& name, const std::string& text) {
  const std::filesystem::path path = folder.path() / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

double planned_seconds(const Schedule& schedule, Pattern pattern) {
  double seconds = 0;
  for (const SoakStep& step : schedule.steps) seconds += step.pattern == pattern ? step.planned_seconds : 0;
  return seconds;
}

StepRecord ladder_step(uint64_t number, uint64_t batch, const SoakLimits& limits = {}) {
  return {.number = number, .step = {.shapes = {{Type::q4_k, 64, batch, 256}}}, .limits = limits};
}

TEST_CASE("a large GPU climbs the whole ladder on real layers", "[soak]") {
  const Schedule schedule =
      make_schedule({.seconds = 240, .patterns = {Pattern::ladder, Pattern::steady}}, kLargeGpu);
  CHECK(schedule.notes.empty());
  REQUIRE(schedule.steps.size() == 16 * 4 + 2 + 1);
  CHECK(describe(schedule.steps.front()) == "ladder: q4_k 14336 x 4096, batch 1");
  CHECK(describe(schedule.steps[4]) == "ladder: attention, 32 heads over 131072 q8_0 keys, batch 1");
  CHECK(describe(schedule.steps[45]) == "ladder: attention, 32 heads over 131072 f16 keys, batch 512");
  CHECK(describe(schedule.steps[65]) == "ladder: f16 4096 x 14336, batch 16384");
  CHECK(describe(schedule.steps.back()) == "steady: f16 8192 x 8192, batch 8192");
  CHECK(std::abs(planned_seconds(schedule, Pattern::ladder) - 120) < 1e-9);
  CHECK(std::abs(planned_seconds(schedule, Pattern::steady) - 120) < 1e-9);
  CHECK(rungs_up_to(500) == std::vector<uint64_t>{1, 2, 4, 8, 16, 32, 64, 128, 256, 384, 500});
  CHECK(make_schedule({.patterns = {Pattern::memory}}, kLargeGpu).steps.at(0).fill_bytes == 64 * kGiB);
}

TEST_CASE("a small GPU keeps the real layers and loses the top rungs", "[soak]") {
  const Schedule schedule =
      make_schedule({}, {.flops = 3e12, .memory_bytes = 3 * kGiB / 2, .allocation_bytes = kGiB});
  CHECK(describe(schedule.steps.back()) == "ladder: f16 4096 x 14336, batch 4096");
  CHECK(describe(schedule.steps[45]) == "ladder: attention, 32 heads over 65536 f16 keys, batch 512");
  REQUIRE(schedule.notes.size() == 2);
  CHECK(schedule.notes[0] == "The ladder's top was lowered to batch 4096, for lack of memory.");
  CHECK(schedule.notes[1].find("65536 keys") != std::string::npos);
}

TEST_CASE("every pattern shrinks to a slow device's time, and keeps to the largest batch", "[soak]") {
  const std::vector patterns{Pattern::ladder, Pattern::steady, Pattern::memory, Pattern::threads,
                             Pattern::pulse};
  for (const double flops : {1e7, 1e9, 1e11}) {
    const Schedule schedule =
        make_schedule({.seconds = 10, .patterns = patterns, .limits = {.max_batch = 100}},
                      {.flops = flops, .memory_bytes = kGiB, .allocation_bytes = kGiB});
    CHECK(!schedule.notes.empty());
    for (const Pattern pattern : patterns) CHECK(std::abs(planned_seconds(schedule, pattern) - 2) < 1e-9);
    for (const SoakStep& step : schedule.steps) {
      for (const Shape& shape : step.shapes) {
        INFO(describe(step) << " at " << flops);
        // The ladder keeps its top, on layers that are as small as they get.
        CHECK((shape.flops() / flops < 0.05 ||
               (step.pattern == Pattern::ladder && shape.k <= 256 && shape.m <= 28) ||
               (shape.attention && shape.m == 512 && shape.attention->key_heads == 1)));
        CHECK((shape.n >= 1 && shape.n <= 100));
        CHECK(shape.k % info(shape.weights).length == 0);
      }
    }
  }
}

TEST_CASE("a long test goes round in laps", "[soak]") {
  const Schedule schedule = make_schedule({.seconds = 3600}, kLargeGpu);
  CHECK(schedule.steps.size() == 6 * 66);
  CHECK(schedule.steps.back().lap == 5);
  CHECK(std::abs(planned_seconds(schedule, Pattern::ladder) - 3600) < 1e-6);
}

TEST_CASE("a journal cut at any byte keeps its whole lines, and goes on", "[soak]") {
  const ScratchFolder folder;
  {
    Journal journal(folder.path() / "whole");
    journal.add(Run{.device = {.name = "a \"GPU\"\n\xff"}});
    journal.add(ladder_step(1, 384));
    journal.add(StepResult{.outcome = Outcome::passed, .products = 9});
    journal.add(ladder_step(2, 512));
  }
  const std::string whole = text_of(folder.path() / "whole");
  for (size_t length = 0; length <= whole.size(); ++length) {
    // Every append is synced, so most cuts inside a line are passed over.
    const bool is_near_newline =
        whole.substr(length - std::min<size_t>(length, 2), 4).find('\n') != std::string::npos;
    if (!is_near_newline && length % 61 != 0) continue;
    INFO(length);
    const auto lines = std::ranges::count(whole.substr(0, length + 1), '\n');
    write(folder, "cut",
          whole.substr(0, length) + std::string(length % 61 == 0 && whole[length] != '\n' ? 9 : 0, '\0'));
    {
      Journal cut(folder.path() / "cut");
      close_dead_run(cut);
      cut.add(Run());
    }
    const Journal journal(folder.path() / "cut");
    const History& history = journal.history();
    CHECK(history.notes.empty());
    CHECK(history.runs.size() == (lines == 0 ? 1 : 2));
    REQUIRE(history.steps.size() == static_cast<size_t>(lines / 2));
    if (lines >= 2) CHECK(history.steps.back().result.outcome == Outcome::killed);
    if (lines >= 3) CHECK(history.steps.front().result.products == 9);
  }
}

TEST_CASE("a file that is no journal, or is in use, is refused and left alone", "[soak]") {
  const ScratchFolder folder;
  const auto refuses = [&](const std::string& text, const char* reason) {
    write(folder, "file", text);
    check_fails([&] { const Journal journal(folder.path() / "file"); }, Failure::invalid_argument, reason);
    CHECK(text_of(folder.path() / "file") == text);
  };
  refuses("my notes", "is not a soak test's journal");
  refuses("{\"event\":\"party\"}\n", "is not a soak test's journal");
  refuses("{\"event\":\"run\",\"format_version\":2}\n", "has format version 2");
  const Journal first(folder.path() / "new");
  check_fails([&] { const Journal second(folder.path() / "new"); }, Failure::invalid_argument, "new");
}

TEST_CASE("a journal of format 1 opens, whatever later releases add to it", "[soak]") {
  const ScratchFolder folder;
  write(
      folder, "journal",
      R"({"event":"run","format_version":1,"mood":3,"settings":{"seconds":60,"patterns":["ladder"]}})"
      "\r\n{\"event\":\"weather\"}\nnoise\n"
      R"({"event":"begin","number":1,"pattern":"ladder","shapes":[{"weights":"q6_k","m":8,"n":512,"k":256}],)"
      R"("limits":{"load_percent":100,"budget_seconds":0.1,"max_batch":16384}})"
      "\n"
      R"({"event":"sample","seconds":7.5,"watts":300,"celsius":null})");
  Journal journal(folder.path() / "journal");
  close_dead_run(journal);
  const History& history = journal.history();
  CHECK(history.notes == std::vector<std::string>{"Damaged lines of the journal were ignored: 1."});
  CHECK(history.samples.at(0).reading.watts == 300);
  CHECK(history.steps.at(0).result.ended_at == 7.5);
  CHECK(settings_to_resume(history) == SoakSettings{.seconds = 60, .limits = {75, 0.05, 384}});
  CHECK(!limits_that_held(history));
}

TEST_CASE("each fault lowers the limits that could have prevented it", "[soak]") {
  const auto below = [](Outcome outcome, Pattern pattern, uint64_t batch, const SoakLimits& limits) {
    StepRecord record = ladder_step(1, batch, limits);
    record.step.pattern = pattern;
    record.result.outcome = outcome;
    return limits_below(record);
  };
  CHECK(below(Outcome::device_lost, Pattern::ladder, 384, {}) == SoakLimits{75, 0.05, 256});
  CHECK(below(Outcome::wrong_result, Pattern::ladder, 1000, {25, 0.1, 1000}) == SoakLimits{12, 0.1, 512});
  CHECK(below(Outcome::too_hot, Pattern::ladder, 512, {}) == SoakLimits{75, 0.1, 16384});
  CHECK(below(Outcome::killed, Pattern::steady, 8192, {50, 0.008, 9000}) == SoakLimits{25, 0.005, 9000});
  CHECK(below(Outcome::killed, Pattern::ladder, 1, {1, 0.001, 4}) == SoakLimits{1, 0.001, 1});

  StepRecord attention = ladder_step(1, 512);
  attention.step.shapes.front().attention.emplace();
  attention.result.outcome = Outcome::device_lost;
  CHECK(limits_below(attention) == SoakLimits{75, 0.05, 16384});
}

TEST_CASE("memory that steps take and give back is no growth, and a leak is", "[soak]") {
  const auto growth = [](uint64_t leak_in_a_reading, uint64_t leak_in_a_step) {
    GrowthWatch watch;
    uint64_t leaked = 0;
    for (uint32_t lap = 0; lap < 5; ++lap) {
      for (const uint64_t held : {100U, 900U, 300U}) {
        watch.pause();
        leaked += leak_in_a_step;
        const uint64_t pipelines = lap == 0 ? 0 : 50;
        for (int reading = 0; reading < 4; ++reading)
          watch.observe(held + pipelines + (leaked += leak_in_a_reading), lap);
      }
    }
    return watch.growth();
  };
  CHECK(growth(0, 0) == 0);
  CHECK(growth(1, 0) >= 15);
  CHECK(growth(0, 10) == 60);
}

TEST_CASE("the monitor raises an alarm for heat, for uncorrected errors and for a leak", "[soak]") {
  Sample change;
  Outcome expected = Outcome::running;
  size_t notes = 0;
  SECTION("heat") {
    change.reading.celsius = 10;
    expected = Outcome::too_hot;
  }
  SECTION("uncorrected errors") {
    change.reading.uncorrected_errors = 1;
    expected = Outcome::ecc_error;
  }
  SECTION("corrected errors, which are only noted") {
    change.reading.corrected_errors = 1;
    notes = 1;
  }
  SECTION("a leak on the host") {
    change.host_bytes = 300 * kMiB;
    expected = Outcome::memory_growth;
    notes = 1;
  }
  SECTION("a leak on the device") {
    change.device_bytes = 300 * kMiB;
    expected = Outcome::memory_growth;
    notes = 1;
  }
  SECTION("errors from before the test") {}

  const ScratchFolder folder;
  Journal journal(folder.path() / "journal");
  journal.add(Run());
  std::atomic<bool> has_begun = false;
  std::promise<void> ten_readings;
  uint64_t count = 0;
  const auto read = [&](double seconds) {
    if (has_begun && ++count == 10) ten_readings.set_value();
    return Sample{
        .seconds = seconds,
        .reading = {.celsius = 50 + static_cast<double>(count) * change.reading.celsius.value_or(0),
                    .corrected_errors = 5 + count * change.reading.corrected_errors.value_or(0),
                    .uncorrected_errors = 5 + count * change.reading.uncorrected_errors.value_or(0)},
        .host_bytes = count * change.host_bytes.value_or(0),
        .device_bytes = count * change.device_bytes};
  };
  const SoakClock clock(0);
  Monitor monitor(journal, clock, {.read = read, .max_celsius = 90, .sample_seconds = 1e-3});
  monitor.begin_step(ladder_step(1, 1));
  monitor.set_settled(true);
  has_begun = true;
  ten_readings.get_future().wait();
  monitor.finish(Outcome::passed);
  Outcome raised = Outcome::running;
  try {
    monitor.throw_any_alarm();
  } catch (const SoakFault& fault) {
    raised = fault.outcome;
  }
  CHECK(raised == expected);
  CHECK(journal.history().notes.size() == notes);
}

TEST_CASE("the journal gets the highest temperature and a sensor's loss, however rare its samples",
          "[soak]") {
  const ScratchFolder folder;
  Journal journal(folder.path() / "journal");
  journal.add(Run());
  const std::vector<std::optional<double>> readings{50, 70, std::nullopt, 60};
  std::promise<void> all_read;
  size_t count = 0;
  const auto read = [&](double seconds) {
    if (++count == readings.size()) all_read.set_value();
    return Sample{.seconds = seconds, .reading = {.celsius = readings[std::min(count, readings.size()) - 1]}};
  };
  const SoakClock clock(0);
  Monitor monitor(journal, clock, {.read = read, .max_celsius = 90, .sample_seconds = 1e6});
  all_read.get_future().wait();
  monitor.finish(Outcome::passed);
  const std::vector<Sample>& samples = journal.history().samples;
  REQUIRE(samples.size() == 3);
  CHECK(samples[1].reading.celsius == 70);
  CHECK(!samples[2].reading.celsius);
}

}  // namespace
}  // namespace anygemm::test
