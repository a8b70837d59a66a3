#include "host/tools/soak/journal.h"

#include <algorithm>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "host/core/text.h"
#include "host/tools/soak/records_json.h"

namespace anygemm::host::soak {
namespace {

// Releases add members, so the journal of an earlier one lacks some.
template <typename Record>
Record entered(const Json& entry) {
  return record_from<Record>(entry, Missing::keeps_default);
}

// A file system may leave zeros where it had no time to write.
bool could_be_torn_start(std::string_view line) {
  constexpr std::string_view kStart = R"({"event":"run")";
  line = line.substr(0, line.find('\0'));
  return line.starts_with(kStart) || kStart.starts_with(line);
}

}  // namespace

Journal::Journal(const std::filesystem::path& path)
    : file_(path), failure_mark_(std::filesystem::path(path) += ".disk-failed") {
  const auto refuse = [&](const std::string& fault) {
    throw Error(Failure::invalid_argument, path.string() + " " + fault);
  };
  std::ifstream lines(path, std::ios::binary);
  if (!lines) refuse("cannot be read");
  uint64_t offset = 0;
  uint64_t damaged = 0;
  for (std::string line; std::getline(lines, line); offset += line.size() + 1) {
    lacks_newline_ = lines.eof();
    try {
      if (trimmed(line).empty() || replay(line)) continue;
    } catch (const Error& error) {
      refuse(error.what());
    }
    if (history_.runs.empty() && !(lines.eof() && could_be_torn_start(line)))
      refuse("is not a soak test's journal");
    if (lines.eof()) {
      torn_from_ = offset;
      lacks_newline_ = false;
    } else {
      ++damaged;
    }
  }
  if (damaged != 0)
    history_.notes.push_back("Damaged lines of the journal were ignored: " + std::to_string(damaged) + ".");
}

bool Journal::replay(const std::string& line) {
  try {
    apply(Json::parse(line));
    return true;
  } catch (const JsonError&) {
    return false;
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    return false;
  }
}

// Throws, and changes nothing, for an entry that makes no sense where it is.
void Journal::apply(const Json& entry) {
  const auto expect = [](bool holds) {
    if (!holds) throw std::runtime_error("a journal entry is out of place");
  };
  const auto event = entry.at("event").get<std::string>();
  expect(event == "run" || !history_.runs.empty());
  double seconds = 0;
  if (event == "run") {
    if (entry.at("format_version") != kFormatVersion) {
      throw Error(Failure::invalid_argument, "has format version " + entry["format_version"].dump() +
                                                 ", and this release reads version " +
                                                 std::to_string(kFormatVersion));
    }
    start(entered<Run>(entry));
    seconds = history_.runs.back().began_at;
  } else if (event == "begin") {
    auto begun = entered<StepRecord>(entry);
    expect(!begun.step.shapes.empty());
    seconds = begun.began_at;
    start(std::move(begun));
  } else if (event == "end") {
    expect(!history_.steps.empty() && entry.at("number") == history_.steps.back().number);
    history_.steps.back().result = entered<StepResult>(entry);
    seconds = history_.steps.back().result.ended_at;
  } else if (event == "sample") {
    seconds = history_.samples.emplace_back(entered<Sample>(entry)).seconds;
  } else if (event == "finish") {
    const auto finish = entered<Finish>(entry);
    seconds = finish.seconds;
    end(finish);
  } else if (event == "note") {
    history_.notes.push_back(entry.at("text").get<std::string>());
    if (entry.contains("about") && entry["about"] == "schedule")
      schedule_notes_.push_back(history_.notes.back());
  }
  history_.seconds = std::max(history_.seconds, seconds);
}

StepRecord* Journal::last_step_of_run() {
  return history_.steps.size() > history_.first_step_of_run ? &history_.steps.back() : nullptr;
}

void Journal::start(Run run) {
  run.continues = run.continues && !history_.runs.empty();
  // A run that makes up for steps that were left out enters again the notes that still hold.
  if (!run.continues || (history_.finish && history_.finish->outcome == Outcome::passed)) {
    for (const std::string& stale : std::exchange(schedule_notes_, {})) std::erase(history_.notes, stale);
  }
  history_.finish.reset();
  history_.first_step_of_run = history_.steps.size();
  if (!run.continues) history_.first_step_of_schedule = history_.steps.size();
  history_.runs.push_back(std::move(run));
}

// Each step repeats its run's limits, and no run raises them. So whichever line is damaged or lost, the
// lowest that have been read are at most those under which the step ran.
void Journal::start(StepRecord begun) {
  const StepRecord* last = last_step_of_run();
  if (history_.finish || (last != nullptr && is_fault(last->result.outcome))) {
    start(Run{.device = history_.runs.back().device,
              .settings = history_.runs.back().settings,
              .began_at = begun.began_at,
              .ladder_has_attention = history_.runs.back().ladder_has_attention});
  }
  SoakLimits& limits = history_.runs.back().settings.limits;
  limits = {.load_percent = std::min(limits.load_percent, begun.limits.load_percent),
            .budget_seconds = std::min(limits.budget_seconds, begun.limits.budget_seconds),
            .max_batch = std::min(limits.max_batch, begun.limits.max_batch)};
  begun.limits = limits;
  history_.steps.push_back(std::move(begun));
}

// A fault is entered twice, as the end of its step and of its run. Either line is enough.
void Journal::end(Finish finish) {
  if (StepRecord* last = last_step_of_run(); last != nullptr && is_fault(last->result.outcome)) {
    finish.outcome = last->result.outcome;
  } else if (last != nullptr && is_fault(finish.outcome)) {
    last->result = {
        .outcome = finish.outcome, .message = "the journal has lost the details", .ended_at = finish.seconds};
  }
  history_.finish = finish;
}

bool Journal::ends_at_disk_failure() const {
  std::error_code error;
  return !history_.finish && std::filesystem::exists(failure_mark_, error);
}

void Journal::append(const char* event, const Json& members) {
  Json entry{{"event", event}};
  entry.update(members);
  // A device's name need not be UTF-8.
  const std::string line = entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (failure_) throw DiskFailure(*failure_);
  try {
    if (torn_from_) file_.truncate(*torn_from_);
    torn_from_.reset();
    file_.append((std::exchange(lacks_newline_, false) ? "\n" : "") + line + "\n");
  } catch (const std::runtime_error& error) {
    // Before our own run has begun, the mark would excuse an earlier one that did die.
    if (has_added_run_) std::ofstream(failure_mark_).close();
    throw DiskFailure(failure_.emplace(error.what()));
  }
  apply(Json::parse(line));
}

void Journal::add(const Run& run) {
  Json members{{"format_version", kFormatVersion}};
  members.update(json_of(run));
  const std::scoped_lock lock(mutex_);
  std::error_code ignored;
  std::filesystem::remove(failure_mark_, ignored);
  append("run", members);
  has_added_run_ = true;
}

void Journal::add(const StepRecord& begun) {
  const std::scoped_lock lock(mutex_);
  append("begin", json_of(begun));
}

void Journal::add(const StepResult& result) {
  const std::scoped_lock lock(mutex_);
  Json members{{"number", history_.steps.at(history_.steps.size() - 1).number}};
  members.update(json_of(result));
  append("end", members);
}

void Journal::add(const Sample& sample) {
  const std::scoped_lock lock(mutex_);
  append("sample", json_of(sample));
}

void Journal::add(const Finish& finish) {
  const std::scoped_lock lock(mutex_);
  append("finish", json_of(finish));
}

void Journal::note(const std::string& text, About about) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(history_.notes, text) != history_.notes.end()) return;
  append("note", {{"about", about == About::schedule ? "schedule" : "test"}, {"text", text}});
}

}  // namespace anygemm::host::soak
