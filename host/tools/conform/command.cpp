#include "host/tools/conform/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <fstream>
#include <ostream>
#include <thread>

#include "host/core/files.h"
#include "host/core/text.h"
#include "host/core/utf8_paths.h"
#include "host/device/choice.h"
#include "host/device/facts_json.h"
#include "host/device/quirks.h"
#include "host/managed/user_files/profile.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/tools/common/output_file.h"
#include "host/tools/common/report.h"
#include "host/tools/common/terminal.h"
#include "host/tools/conform/anonymise.h"
#include "host/tools/conform/mask.h"
#include "host/tools/conform/peer_program.h"
#include "host/tools/conform/report/report.h"
#include "host/tools/conform/results_json.h"
#include "host/tools/conform/speed.h"
#include "host/tools/conform/suite.h"
#include "host/tools/conform/supervisor.h"
#include "host/tools/conform/worker.h"

namespace anygemm::host {

using namespace conform;

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr const char* kJsonName = "report.json";
constexpr std::string_view kDataMark = "\"anygemm conform\"";
constexpr std::string_view kPageMark = "<title>anygemm portability suite</title>";
constexpr uint64_t kMostWorkers = 64;

// Counts the cases of one device as they finish. Each failure gets a line of its own.
class ConformProgress {
 public:
  explicit ConformProgress(const std::string& title) { line_.print("Testing " + title); }

  void show(const DeviceReport& report, const CaseResult* result) {
    if (result != nullptr) latest_ = result->id;
    if (result != nullptr && is_failure(result->outcome))
      line_.print(result->id + ": " + std::string(name_of(result->outcome)));
    const auto elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
    if (!line_.is_due(elapsed)) return;
    const Counts counts = report.counts();
    const uint64_t done = counts.passed + counts.failed;
    line_.show(fmt::format("{} s: {} of {} cases, {} failed{}", static_cast<int>(elapsed), done,
                           done + counts.not_run, counts.failed, latest_.empty() ? "" : "; " + latest_));
  }

 private:
  ProgressLine line_{5};
  Clock::time_point start_ = Clock::now();
  std::string latest_;
};

// Refuses to replace a file unless an earlier run wrote it. Such a file has `mark` near its start, even if
// the rest is damaged.
fs::path replaceable(const fs::path& file, std::string_view mark, const std::string& flag = "--out") {
  if (std::error_code error; !fs::is_regular_file(file, error) || fs::is_empty(file, error)) return file;
  std::string start(512, ' ');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find(mark) == std::string::npos)
    refuse(path_text(file) + " is not from `anygemm conform`, and would be replaced. Choose another " + flag);
  return file;
}

// The files are opened before the run, so that an unwritable folder is reported before any time is spent.
class ReportFiles {
 public:
  explicit ReportFiles(const fs::path& folder)
      : json_(replaceable(make_folder(folder) / kJsonName, kDataMark)),
        html_(replaceable(folder / "report.html", kPageMark)),
        junit_(replaceable(folder / "junit.xml", kDataMark)) {}

  void write(const std::string& json, const Comparison& comparison) const {
    json_.write([&](std::ostream& file) { file << json; });
    html_.write([&](std::ostream& file) { file << conform_html(comparison); });
    junit_.write([&](std::ostream& file) { file << conform_junit(comparison); });
  }

  [[nodiscard]] const std::string& page() const { return html_.name(); }

 private:
  OutputFile json_;
  OutputFile html_;
  OutputFile junit_;
};

Level level_of(const ConformRequest& request) {
  if (request.quick) return Level::quick;
  return request.full ? Level::full : Level::standard;
}

std::optional<DeviceFacts> mask_of(const ConformRequest& request) {
  if (!request.mask) return std::nullopt;
  if (std::optional<DeviceFacts> named = mask_named(ascii_lower_case(*request.mask))) return named;
  if (std::error_code error; !fs::exists(utf8_path(*request.mask), error))
    refuse("--mask is '" + *request.mask + "', which is neither a file nor " + std::string(kMaskNames));
  return load_facts(utf8_path(*request.mask));
}

// One device, and what is to run on it.
struct Job {
  Job(const DeviceListing& listing, const std::optional<DeviceFacts>& mask, const ConformRequest& request)
      : device(listing),
        facts(with_user_tuning(mask ? masked(listing, *mask) : listing.facts, instance_options())),
        suite(make_suite(facts)) {
    for (const Check& check : suite) {
      const auto is_in = [&](const std::string& pattern) { return matches(pattern, check.id); };
      const bool is_chosen =
          request.cases.empty() ? check.level <= level_of(request) &&
                                      (request.filters.empty() || std::ranges::any_of(request.filters, is_in))
                                : std::ranges::count(request.cases, check.id) != 0;
      if (is_chosen) chosen.push_back(&check);
    }
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  DeviceListing device;
  DeviceFacts facts;
  std::vector<Check> suite;
  std::vector<const Check*> chosen;
};

// A mistyped case or filter must not look like a run that passed.
void check_choice(const std::deque<Job>& jobs, const ConformRequest& request) {
  const auto any_chosen = [&](const auto& is_meant) {
    return std::ranges::any_of(jobs,
                               [&](const Job& job) { return std::ranges::any_of(job.chosen, is_meant); });
  };
  for (const std::string& id : request.cases) {
    if (!any_chosen([&](const Check* check) { return check->id == id; }))
      refuse("this device has no case '" + id + "'. `anygemm conform --full --list` names them all");
  }
  for (const std::string& pattern : request.filters) {
    if (any_chosen([&](const Check* check) { return matches(pattern, check->id); })) continue;
    if (request.has_benchmark && !speed_ids({pattern}).empty()) continue;
    throw std::runtime_error("no case of the " + std::string(name_of(level_of(request))) +
                             " level matches '" + pattern +
                             "', so nothing was executed. `anygemm conform --full --list` names them all");
  }
}

std::vector<DeviceListing> chosen_devices(const CommonOptions& common, const ConformRequest& request) {
  if (request.device_file) {
    const std::vector<DeviceFacts> saved = load_all_facts(*request.device_file);
    return {{.facts = saved.at(choose_device(saved, common.device))}};
  }
  std::vector<DeviceListing> devices =
      list_devices_apart({.timeout_seconds = request.timeout_seconds.value_or(60)});
  const DeviceListing best = devices.at(choose_listed_device(devices, common.device));
  if (!request.all_devices) return {best};
  std::erase_if(devices, [](const DeviceListing& device) {
    if (device.unusable.empty()) return false;
    std::fprintf(stderr, "anygemm: %s is left out: it %s\n", device.facts.name.c_str(),
                 device.unusable.c_str());
    return true;
  });
  return devices;
}

uint32_t workers_for(const Job& job, const ConformRequest& request) {
  // Each worker opens the device, which can take some hundreds of megabytes of its memory.
  constexpr uint64_t kWorkerBytes = uint64_t{512} << 20U;
  const uint64_t usual = std::min(
      {uint64_t{std::thread::hardware_concurrency()}, uint64_t{16}, job.device.memory_bytes / kWorkerBytes});
  return static_cast<uint32_t>(std::max<uint64_t>(request.workers.value_or(usual), 1));
}

std::string command_for(const CaseResult& result, const Job& job, const ConformRequest& request) {
  std::string command = "anygemm conform --device " + std::to_string(job.device.index);
  if (request.mask) command += " --mask " + shell_word(*request.mask);
  if (request.validate) command += " --validate";
  if (request.unrolled) command += " --unrolled";
  if (request.timeout_seconds && result.outcome == Outcome::hung)
    command += " --timeout " + std::to_string(static_cast<uint64_t>(*request.timeout_seconds + 0.999)) + "s";
  return command + " --case " + result.id;
}

void run_job(const Job& job, const ConformRequest& request, Report& report) {
  const bool is_software = job.device.facts.kind == DeviceKind::software;
  DeviceReport& results = report.devices.emplace_back();
  results = {.device = job.device,
             .setup = {.device = job.device.index,
                       .masked = request.mask ? std::optional(job.facts) : std::nullopt,
                       .keeps_loops_rolled = is_software && !request.unrolled,
                       .validates = request.validate,
                       .takes_turns = !is_software},
             .workers = workers_for(job, request)};
  for (const std::string_view reason : quirks_for(job.facts).reasons) results.quirks.emplace_back(reason);

  std::vector<const Check*> checks = job.chosen;
  const bool adds_first = checks.empty() || checks.front()->id != kFirstCheck;
  if (adds_first) checks.insert(checks.begin(), &job.suite.front());
  ConformProgress progress(Column{.report = &report, .results = &results}.title());
  run_checks(checks,
             {.timeout_seconds = request.timeout_seconds.value_or(is_software ? 300 : 60),
              .should_stop = [] { return stop_requested.load(); },
              .show_progress = [&](const DeviceReport& now,
                                   const CaseResult* result) { progress.show(now, result); }},
             results);

  const auto is_skipped = [](const CaseResult& result) { return result.outcome == Outcome::skipped; };
  const bool only_times = request.has_benchmark && job.chosen.empty() && !speed_ids(request.filters).empty();
  if (results.fault.empty() && !only_times &&
      std::ranges::all_of(std::span(results.cases).subspan(adds_first ? 1 : 0), is_skipped))
    results.fault = "none of the chosen cases was executed";
  for (CaseResult& result : results.cases) {
    if (is_failure(result.outcome)) result.reproduce = command_for(result, job, request);
  }
}

ExitStatus compare(const CommonOptions& common, const ConformRequest& request) {
  std::deque<Report> reports;
  std::vector<Column> columns;
  for (const std::string& name : request.compared) {
    fs::path file = utf8_path(name);
    if (std::error_code error; fs::is_directory(file, error)) file /= kJsonName;
    reports.push_back(load_report(file));
    std::ranges::copy(columns_of(reports.back(), path_text(file)), std::back_inserter(columns));
  }
  const Comparison comparison(columns);
  if (request.folder) {
    const OutputFile page(replaceable(make_folder(*request.folder) / "comparison.html", kPageMark));
    page.write([&](std::ostream& file) { file << conform_html(comparison); });
  }
  print_comparison(comparison, common.json);
  return comparison.passed() ? ExitStatus::done : ExitStatus::failed;
}

std::deque<Job> jobs_for(const CommonOptions& common, const ConformRequest& request,
                         const std::string& subcommand) {
  require_vulkan_device(common, subcommand);
  if (request.workers && (*request.workers == 0 || *request.workers > kMostWorkers))
    refuse("--workers must be from 1 to " + std::to_string(kMostWorkers));
  // Workers would otherwise refuse a bad limit one by one, as if the device were at fault.
  lowered_by_environment({});

  const std::optional<DeviceFacts> mask = mask_of(request);
  std::deque<Job> jobs;
  for (const DeviceListing& device : chosen_devices(common, request))
    jobs.emplace_back(device, mask, request);
  check_choice(jobs, request);
  return jobs;
}

Report run_jobs(const std::deque<Job>& jobs, const ConformRequest& request) {
  catch_interruptions();
  Report report{.release = ANYGEMM_VERSION,
                .level = level_of(request),
                .filters = request.cases.empty() ? request.filters : request.cases,
                .mask = request.mask.value_or("")};
  for (const Job& job : jobs) run_job(job, request, report);
  return report;
}

// Prints the results, and then has them saved, so that a full disk does not cost them.
ExitStatus deliver(const Report& report, bool as_json,
                   const std::function<void(const std::string& json, const Comparison&)>& save) {
  const std::string json = report_text(report);
  // The other forms are made from the stored one, in which all text is UTF-8.
  const Report stored = report_from(json);
  const Comparison comparison(columns_of(stored, "this run"));
  if (as_json) {
    std::fputs(json.c_str(), stdout);
  } else if (report.devices.size() == 1) {
    print_results(comparison.columns.front());
  } else {
    print_comparison(comparison, false);
  }
  save(json, comparison);
  return report.passed() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

ExitStatus run_conform(const CommonOptions& common, const ConformRequest& request) {
  if (request.is_worker) return serve_supervisor() == 0 ? ExitStatus::done : ExitStatus::failed;
  if (!request.compared.empty()) return compare(common, request);
  const std::deque<Job> jobs = jobs_for(common, request, "conform");
  if (request.list) {
    print_checks(jobs.front().chosen, jobs.front().facts, common.json);
    return ExitStatus::done;
  }

  // Repeating one case must not replace the report that named it.
  std::optional<ReportFiles> files;
  if (request.folder || request.cases.empty()) files.emplace(request.folder.value_or("anygemm-conform"));
  return deliver(run_jobs(jobs, request), common.json,
                 [&](const std::string& json, const Comparison& comparison) {
                   if (files) files->write(json, comparison);
                   if (files && !common.json) std::printf("Report: %s\n", files->page().c_str());
                 });
}

ExitStatus run_report(const CommonOptions& common, const ReportRequest& request) {
  const SpeedTask task{
      .peer_program = path_text(peer_program(request.invoked_as)),
      .peer_library = request.ggml_vulkan ? path_text(ggml_vulkan_at(*request.ggml_vulkan)) : ""};
  const OutputFile file(replaceable(request.file.value_or("anygemm-report.json"), kDataMark, "--output"));
  Report report = run_jobs(jobs_for(common, request.suite, "report"), request.suite);

  const ProgressLine progress(0);
  for (DeviceReport& results : report.devices) {
    // The benchmark waits 120 s for a peer, and that must not count as a hang of ours.
    const double usual_timeout = results.device.facts.kind == DeviceKind::software ? 300 : 150;
    run_benchmark(
        speed_ids(request.suite.filters), task,
        {.timeout_seconds = request.suite.timeout_seconds.value_or(usual_timeout),
         .should_stop = [] { return stop_requested.load(); }},
        [&](const std::string& id) { progress.print("Timing " + id); }, results);
  }
  anonymise(report);
  return deliver(report, common.json && !file.is_standard_output(),
                 [&](const std::string& json, const Comparison& /*comparison*/) {
                   file.write([&](std::ostream& stream) { stream << json; });
                   if (!common.json) std::printf("The file to attach: %s\n", file.name().c_str());
                 });
}

}  // namespace anygemm::host
