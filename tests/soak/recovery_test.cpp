// Which limits a journal vouches for.
#include "host/tools/soak/recovery.h"

#include <catch2/catch_test_macros.hpp>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "host/core/error.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/schedule.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::soak;

constexpr Capacity kRoomyGpu{
    .flops = 2e14, .memory_bytes = uint64_t{64} << 30U, .allocation_bytes = uint64_t{4} << 30U};

struct JournaledTest {
  // Enters a run, and returns its steps.
  std::vector<SoakStep> begin(const SoakSettings& settings, const Capacity& capacity = kRoomyGpu) {
    journal.add(Run{.settings = settings,
                    .continues = continues_schedule(history, settings),
                    .ladder_has_attention = true});
    const Schedule schedule = make_schedule(settings, capacity);
    for (const std::string& note : schedule.notes) journal.note(note, Journal::About::schedule);
    return schedule.steps;
  }

  void take(const SoakStep& step, Outcome outcome = Outcome::passed) {
    journal.add(StepRecord{
        .number = history.steps.size() + 1, .step = step, .limits = history.runs.back().settings.limits});
    if (outcome != Outcome::running) journal.add(StepResult{.outcome = outcome});
  }

  ScratchFolder folder;
  Journal journal{folder.path() / "journal"};
  const History& history = journal.history();
};

TEST_CASE_METHOD(JournaledTest, "no limits hold until every step has passed under them", "[soak]") {
  SoakSettings settings{.patterns = {Pattern::ladder, Pattern::pulse}, .limits = {100, 0.1, 2}};
  for (const SoakStep& step : begin(settings)) take(step);
  journal.note("stale", Journal::About::schedule);
  journal.note("lasting");
  journal.add(Finish());
  CHECK(limits_that_held(history) == Profile{100, 0.1, 2});
  CHECK(!continues_schedule(history, settings));

  settings.limits.load_percent = 50;
  const std::vector<SoakStep> steps = begin(settings);
  REQUIRE(steps.size() == 2 * 4 + 2 + 10);
  for (size_t index = 0; index < 19; ++index)
    take(steps[index], index == 4 ? Outcome::skipped : Outcome::passed);
  journal.add(Finish());
  CHECK(StepCoverage(history).steps_lacking() == 2);
  for (const size_t lacking : {4U, 19U}) {
    CHECK(!limits_that_held(history));
    begin(settings);
    take(steps[lacking]);
    journal.add(Finish());
  }
  CHECK(limits_that_held(history) == Profile{50, 0.1, 2});
  CHECK(history.notes == std::vector<std::string>{"lasting"});
}

TEST_CASE_METHOD(JournaledTest, "the device's memory can lower the largest batch, and the time cannot",
                 "[soak]") {
  const Capacity slow{
      .flops = 1e7, .memory_bytes = kRoomyGpu.memory_bytes, .allocation_bytes = kRoomyGpu.allocation_bytes};
  CHECK(make_schedule({.seconds = 1}, slow).steps.back().shapes.front().n == 16384);

  const Capacity small{
      .flops = 2e14, .memory_bytes = uint64_t{3} << 29U, .allocation_bytes = uint64_t{1} << 30U};
  for (const SoakStep& step : begin({}, small)) take(step);
  journal.add(Finish());
  CHECK(limits_that_held(history) == Profile{100, 0.1, 4096});
}

TEST_CASE_METHOD(JournaledTest, "no damaged byte raises the limits to those that failed", "[soak]") {
  SoakSettings settings{.patterns = {Pattern::steady}};
  take(begin(settings).front(), Outcome::running);
  close_dead_run(journal);
  const size_t first_run_bytes = text_of(folder.path() / "journal").size();
  settings = settings_to_resume(history);
  take(begin(settings).front());
  journal.add(Finish());
  const Profile held{75, 0.05, 0};
  REQUIRE(limits_that_held(history) == held);

  const std::string whole = text_of(folder.path() / "journal");
  const std::filesystem::path path = folder.path() / "damaged";
  size_t passes = 0;
  for (size_t place = whole.find('\n') + 1; place < whole.size(); ++place) {
    // The letters of a word are alike, so its first stands for all.
    if (std::islower(whole[place]) != 0 && whole[place - 1] != '"') continue;
    // Damaged punctuation loses the line, as damage to either of its ends does.
    if (std::ispunct(whole[place]) != 0 && whole[place - 1] != '\n') continue;
    // A 9 keeps a name or a number valid JSON.
    std::ofstream(path, std::ios::binary) << std::string(whole).replace(place, 1, "9");
    INFO(whole.substr(place - 20, 21));
    try {
      const Journal damaged(path);
      const std::optional<Profile> limits = limits_that_held(damaged.history());
      if (limits) CHECK(strictest(*limits, held) == *limits);
      if (place == first_run_bytes) CHECK(limits == held);
      passes += limits ? 1U : 0U;
      CHECK(settings_to_resume(damaged.history()).limits.load_percent <= 75);
    } catch (const Error& error) {
      CHECK(std::string(error.what()).find("format version") != std::string::npos);
    }
  }
  CHECK(passes > 100);
}

TEST_CASE_METHOD(JournaledTest, "either entry of a fault is enough to lower the limits", "[soak]") {
  const SoakStep step = begin({.patterns = {Pattern::steady}}).front();
  take(step);
  SECTION("the step's") {
    take(step, Outcome::wrong_result);
    journal.add(Finish());
  }
  SECTION("the run's") {
    take(step, Outcome::running);
    journal.add(Finish{.outcome = Outcome::wrong_result});
  }
  CHECK(!limits_that_held(history));
  CHECK(settings_to_resume(history).limits.load_percent == 75);
}

}  // namespace
}  // namespace anygemm::test
