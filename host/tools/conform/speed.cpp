#include "host/tools/conform/speed.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <utility>

#include "bench/cases/short_suite.h"
#include "bench/method/stopwatch.h"
#include "bench/modes/modes.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/core/utf8_paths.h"
#include "host/managed/user_files/profile.h"
#include "host/tools/conform/suite.h"
#include "host/tools/conform/worker.h"

namespace anygemm::host::conform {
namespace {

// Enough to choose a size by.
constexpr bench::Method kProbeMethod{.seconds = 0.003, .rounds = 1, .rotation_bytes = 0};

void take_own_row(const bench::ResultRow& row, SpeedResult& result) {
  result.kernel = row.kernel;
  result.message = row.message;
  result.error = row.error;
  if (row.outcome != bench::RowOutcome::timed) {
    result.outcome = row.outcome == bench::RowOutcome::skipped ? Outcome::skipped : Outcome::failed;
    return;
  }
  result.outcome = Outcome::passed;
  result.seconds = row.timing.seconds;
  result.recording_seconds = row.recording_seconds.value_or(0);
  for (const bench::PipelineReport& pipeline : row.pipelines) {
    for (const auto& [name, value] : pipeline.statistics)
      result.statistics.push_back({pipeline.module + ": " + name, number_text(value)});
  }
}

void take_peer(const bench::BenchReport& report, SpeedResult& result) {
  if (const auto missing = report.missing_peers().find(bench::kGgmlVulkan);
      missing != report.missing_peers().end()) {
    result.no_peer = missing->second;
    return;
  }
  const std::vector<bench::ResultRow>& rows = report.last_rows();
  const auto peer = std::ranges::find(rows, bench::kGgmlVulkan, &bench::ResultRow::side);
  if (peer == rows.end() || result.outcome != Outcome::passed) return;
  if (peer->outcome != bench::RowOutcome::timed) {
    result.no_peer =
        (peer->outcome == bench::RowOutcome::wrong ? "its result was wrong: " : "") + peer->message;
    return;
  }
  result.peer = {.version = report.peers().at(bench::kGgmlVulkan),
                 .seconds = peer->timing.seconds,
                 .error = peer->error,
                 .speedup = rows.front().speedups.at(bench::kGgmlVulkan)};
}

SpeedResult measure(const SpeedTask& task, const bench::BenchCase& subject, bool is_probe) {
  // The plugin's row would ignore the case's permission to round, and an installation may lack the plugin.
  bench::BenchJob job{.cases = {subject},
                      .kernels = {""},
                      .skips_plugin = true,
                      .method = is_probe ? kProbeMethod : bench::short_method(task.memory_bytes)};
  if (!is_probe) job.peers = {bench::kGgmlVulkan};
  const bench::BenchReport report = bench::measure_on_vulkan(
      {.jobs = {job},
       .device = std::to_string(task.device),
       .ggml_peer = utf8_path(task.peer_program),
       .ggml_backends = {{.name = bench::kGgmlVulkan, .library = utf8_path(task.peer_library)}}});
  SpeedResult result{.id = task.id,
                     .shape = bench::name_of(subject),
                     .flops = bench::flops_of(subject),
                     .bytes = bench::bytes_of(subject)};
  take_own_row(report.last_rows().front(), result);
  take_peer(report, result);
  say(word::kAlive);
  return result;
}

// The benchmark submits whole plans at full load, which a user who has set limits has ruled out.
bool has_limits(const DeviceFacts& facts) {
  const Profile limits = lowered_by_environment(load_profile(profile_path(facts), facts).value_or(kNoLimits));
  return strictest(limits, Profile()) != Profile();
}

}  // namespace

std::vector<std::string> speed_ids(const std::vector<std::string>& filters) {
  std::vector<std::string> ids;
  for (const bench::ShortCase& subject : bench::short_suite()) {
    const auto is_in = [&](const std::string& pattern) { return matches(pattern, subject.id); };
    if (filters.empty() || std::ranges::any_of(filters, is_in)) ids.push_back(subject.id);
  }
  return ids;
}

void run_benchmark(const std::vector<std::string>& ids, SpeedTask task, const Oversight& oversight,
                   const std::function<void(const std::string&)>& begin, DeviceReport& report) {
  // No case starts later than this.
  const double most_seconds = report.device.facts.kind == DeviceKind::software ? 600 : 120;
  task.device = report.device.index;
  task.memory_bytes = report.device.memory_bytes;
  std::string obstacle = report.fault;
  if (obstacle.empty() && has_limits(report.device.facts))
    obstacle = "the benchmark would exceed the limits of the device's profile or of the environment";

  const bench::Stopwatch stopwatch;
  for (const std::string& id : ids) {
    if (obstacle.empty() && stopwatch.seconds() > most_seconds) obstacle = "the benchmark's time was up";
    SpeedResult result{.outcome = Outcome::not_run, .message = obstacle};
    if (obstacle.empty()) {
      begin(id);
      task.id = id;
      result = time_apart(task, oversight);
    }
    result.id = id;
    // Readers of the first release know no benchmark, and take the verdict from the fault and the cases.
    if (report.fault.empty() && is_failure(result.outcome)) report.fault = id + " failed";
    if (obstacle.empty() && oversight.should_stop()) obstacle = report.fault = kInterrupted;
    report.speed.push_back(std::move(result));
  }
  report.seconds += stopwatch.seconds();
}

SpeedResult time_case(const SpeedTask& task) {
  // The benchmark's table would pass for the driver's output.
  std::cout.setstate(std::ios::badbit);
  const std::vector<bench::ShortCase> suite = bench::short_suite();
  const auto subject = std::ranges::find(suite, task.id, &bench::ShortCase::id);
  if (subject == suite.end()) throw Error(Failure::invalid_argument, "the benchmark has no case " + task.id);

  const size_t full = subject->sizes.size() - 1;
  size_t size = 0;
  SpeedResult result{.outcome = Outcome::passed};
  while (size != full) {
    result = measure(task, subject->sizes[size], true);
    if (result.outcome != Outcome::passed) break;
    const size_t larger = bench::largest_safe_size(*subject, size, result.seconds, task.memory_bytes);
    if (std::exchange(size, larger) == larger) break;
  }
  if (result.outcome == Outcome::passed) result = measure(task, subject->sizes[size], false);
  result.is_full_size = size == full;
  return result;
}

}  // namespace anygemm::host::conform
