#include "host/tools/soak/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/managed/listing.h"
#include "host/managed/submission/trace.h"
#include "host/tools/common/report.h"
#include "host/tools/common/terminal.h"
#include "host/tools/soak/conductor.h"
#include "host/tools/soak/recovery.h"
#include "host/tools/soak/report/report.h"
#include "host/tools/soak/report/summary.h"
#include "host/tools/soak/schedule.h"

namespace anygemm::host {

using namespace soak;

namespace {

namespace fs = std::filesystem;

constexpr const char* kJournalName = "journal.jsonl";

// `anygemm soak --resume` with all the same arguments, for the user to paste into a shell.
std::string resume_command(const std::vector<std::string>& arguments) {
  std::string command = "anygemm soak --resume";
  for (const std::string& word : arguments) {
    if (word != "--resume") command += " " + shell_word(word);
  }
  return command;
}

// One progress line, which the devices' threads share.
class SoakProgress {
 public:
  void show(const std::string& prefix, const Progress& progress) {
    const Sample& sample = progress.sample;
    const std::scoped_lock lock(mutex_);
    // The user should not learn this only from the verdict, an hour later.
    if (!sample.reading.celsius && unwatched_.insert(prefix).second)
      line_.print(prefix + "No temperature can be read, so heat will not stop the test.");
    if (!progress.step || !line_.is_due(sample.seconds)) return;
    std::string text =
        fmt::format("{}{}/{} {}", prefix, clock_text(sample.seconds),
                    clock_text(std::max(progress.ends_at, sample.seconds)), describe(progress.step->step));
    if (sample.flops > 0) text += ", " + flops_text(sample.flops);
    if (sample.reading.watts) text += fmt::format(", {:.0f} W", *sample.reading.watts);
    if (sample.reading.celsius) text += fmt::format(", {:.0f} C", *sample.reading.celsius);
    const std::string count = fmt::format(", {} right", progress.products);
    if (line_.fits(text + count)) text += count;
    line_.show(stop_requested ? "Stopping: checking the last results" : text);
  }

 private:
  ProgressLine line_{10};
  std::mutex mutex_;
  std::set<std::string> unwatched_;  // The prefixes of the devices that have lacked a temperature.
};

// The test of one device.
struct Job {
  explicit Job(const fs::path& folder) : reports(folder, false), journal(folder / kJournalName) {}

  SoakReports reports;
  Journal journal;
  std::optional<DeviceListing> device;  // Empty until the journal's device has been looked up.
  std::optional<SoakSettings> to_run;
};

// Limits in a journal were lowered for a reason, so a repeated command line does not raise them again.
SoakSettings with_flags(SoakSettings settings, const SoakRequest& request) {
  const auto set_limit = [&](auto& limit, const auto& given) {
    if (given) limit = request.resume ? std::min(limit, *given) : *given;
  };
  set_limit(settings.limits.load_percent, request.limits.load_percent);
  set_limit(settings.limits.budget_seconds, request.limits.budget_seconds);
  set_limit(settings.limits.max_batch, request.limits.max_batch);
  settings.seconds = request.seconds.value_or(settings.seconds);
  settings.max_celsius = request.max_celsius.value_or(settings.max_celsius);
  if (request.memory_percent) settings.memory_percent = request.memory_percent;
  if (!request.patterns.empty()) settings.patterns = request.patterns;
  validate(settings);
  return settings;
}

void check_consent(const SoakSettings& settings, const SoakRequest& request) {
  if (request.allow_pulses || std::ranges::count(settings.patterns, Pattern::pulse) == 0) return;
  refuse(
      "the pulse pattern is meant to trip a weak power supply, and may switch the computer off. Save your "
      "work, then add --allow-pulses");
}

// A software driver counts only where there is no GPU.
std::vector<DeviceListing> every_gpu() {
  const std::vector<DeviceListing> listings = list_devices(instance_options());
  const bool has_gpu = listings[choose_listed_device(listings, "")].facts.kind != DeviceKind::software;
  std::vector<DeviceListing> chosen = listings;
  std::erase_if(chosen, [&](const DeviceListing& listing) {
    return !listing.unusable.empty() || (has_gpu && listing.facts.kind == DeviceKind::software);
  });
  return chosen;
}

DeviceListing chosen_device(const std::string& selector) {
  const std::vector<DeviceListing> listings = list_devices(instance_options());
  return listings[choose_listed_device(listings, selector)];
}

// The loader may number the devices differently after a restart.
const DeviceListing& device_of(Job& job) {
  const History& history = job.journal.history();
  if (history.runs.empty()) return job.device.value();
  const SoakDevice& wanted = history.runs.back().device;
  if (job.device && job.device->facts.name != wanted.name) {
    refuse("the journal is that of " + wanted.name + ", not of " + job.device->facts.name);
  }
  if (job.device) return *job.device;
  for (const DeviceListing& listing : list_devices(instance_options())) {
    if (listing.facts.name == wanted.name && (!job.device || listing.index == wanted.index))
      job.device = listing;
  }
  if (!job.device)
    throw Error(Failure::no_device, "the journal is that of " + wanted.name + ", which is not there");
  return *job.device;
}

void check_trace(const fs::path& trace, const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    for (const char* name : {kJournalName, SoakReports::kJsonName, SoakReports::kHtmlName}) {
      if (is_same_file(folder / name, trace)) refuse("--trace names the test's own " + std::string(name));
    }
  }
  const OutputFile probe(trace);
}

// Refuses to start over an earlier test, or to resume where there is none.
void prepare_folders(const std::vector<fs::path>& folders, const SoakRequest& request) {
  std::error_code error;
  const auto has_journal = [&](const fs::path& folder) { return fs::exists(folder / kJournalName, error); };
  if (request.all_devices && has_journal(request.folder())) {
    refuse(request.folder().string() +
           " holds the soak test of one device. Leave out --all-devices, or choose another --out");
  }
  if (request.resume && std::ranges::none_of(folders, has_journal)) {
    refuse("there is no " + (folders.back() / kJournalName).string() +
           " to resume. Give the --out, and any --all-devices, of the test that you want to continue");
  }
  for (const fs::path& folder : folders) {
    const bool has_report = fs::exists(folder / SoakReports::kJsonName, error) ||
                            fs::exists(folder / SoakReports::kHtmlName, error);
    if (!request.resume && has_report) {
      refuse(folder.string() + (has_journal(folder)
                                    ? " holds a soak test. Continue it with --resume, or choose another --out"
                                    : " holds a report, which would be replaced. Choose another --out"));
    }
  }
  for (const fs::path& folder : folders) make_folder(folder);
}

// Prints the reason if the device is missing.
bool is_device_there(Job& job) {
  try {
    device_of(job);
    return true;
  } catch (const Error& error) {
    if (error.failure() != Failure::no_device) throw;
    fmt::print(stderr, "anygemm: the steps that were left out cannot be run: {}\n", error.what());
    return false;
  }
}

// Leaves `to_run` empty if the test has reached its end, the flags ask for nothing new, and no step that was
// left out can be run. Its reports can then be written on any computer.
void plan_resumption(Job& job, const SoakRequest& request) {
  const History& history = job.journal.history();
  const SoakSettings asked = with_flags(history.runs.back().settings, request);
  const bool has_reached_end = history.finish && history.finish->outcome == Outcome::passed;
  if (has_reached_end && asked == history.runs.back().settings &&
      (limits_that_held(history) || !is_device_there(job)))
    return;
  check_consent(asked, request);
  const std::string name = device_of(job).facts.name;
  if (job.journal.ends_at_disk_failure())
    fmt::print(stderr,
               "The last run stopped because the disk was full, or failed. The device was not at fault.\n");
  close_dead_run(job.journal);
  job.to_run = with_flags(settings_to_resume(history), request);
  if (history.steps.size() > history.first_step_of_run && is_fault(history.steps.back().result.outcome)) {
    fmt::print(stderr, "{}\n", fault_text(history.steps.back()));
  }
  const SoakLimits& limits = job.to_run->limits;
  fmt::print(stderr, "Continuing on {}: {}.\n", name,
             limits_text({limits.load_percent, limits.budget_seconds, limits.max_batch}));
}

void plan_runs(std::deque<Job>& jobs, const SoakRequest& request) {
  const auto has_begun = [](const Job& job) { return !job.journal.history().runs.empty(); };
  const auto begun = std::ranges::find_if(jobs, has_begun);
  if (request.resume != (begun != jobs.end())) {
    refuse(request.folder().string() +
           (request.resume ? " holds a test that never began. Start it without --resume"
                           : " holds a soak test. Continue it with --resume, or choose another --out"));
  }
  for (Job& job : jobs) {
    if (has_begun(job)) {
      plan_resumption(job, request);
    } else {
      job.to_run = with_flags(request.resume ? begun->journal.history().runs.back().settings : SoakSettings(),
                              request);
      check_consent(*job.to_run, request);
    }
  }
}

// Returns the first exception of any device instead of throwing it, so that the others still get their
// reports.
std::exception_ptr run_side_by_side(std::deque<Job>& jobs, const SoakReports& reports,
                                    const SoakRequest& request) {
  const InstanceOptions instance = instance_options();
  std::shared_ptr<Trace> trace;
  SoakProgress progress;
  std::mutex withdrawing;
  const auto withdraw_reports = [&](const Job& job) {
    const std::scoped_lock lock(withdrawing);
    reports.withdraw(resume_command(request.arguments));
    if (request.all_devices) job.reports.withdraw(resume_command(request.arguments));
  };
  catch_interruptions();
  std::vector<std::future<void>> runs;
  for (Job& job : jobs) {
    if (!job.to_run) continue;
    if (request.trace && !trace) trace = std::make_shared<Trace>(*request.trace, instance.log);
    const std::string index = std::to_string(device_of(job).index);
    const std::string prefix = jobs.size() > 1 ? "[" + index + "] " : "";
    const SoakOptions options{
        .settings = *job.to_run,
        .device = {.device = index, .instance = instance, .trace = trace},
        .hwmon_root = request.hwmon_root.value_or(kSystemHwmonRoot),
        .show = [&progress, prefix](const Progress& now) { progress.show(prefix, now); },
        .on_begin = [&] { withdraw_reports(job); },
        .release = ANYGEMM_VERSION};
    runs.push_back(std::async(std::launch::async,
                              [&job, options] { soak_device(job.journal, options, stop_requested); }));
  }
  std::exception_ptr failure;
  for (std::future<void>& run : runs) {
    try {
      run.get();
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
    }
  }
  return failure;
}

// Throws for a profile that cannot be understood, since there is then no telling what a new one would loosen.
StoredProfile stored_profile_of(Job& job) {
  const DeviceFacts& facts = device_of(job).facts;
  const fs::path path = profile_path(facts);
  if (path.empty()) throw std::runtime_error("there is no place for a profile; set XDG_CONFIG_HOME");
  const std::optional<Profile> limits = load_profile(path, facts);
  return {.file = path, .before = limits, .now = limits};
}

// Copies the file into its own folder, under a name that no earlier copy has.
fs::path keep_copy(const fs::path& file) {
  fs::path copy = fs::path(file) += ".old";
  for (int number = 2; fs::exists(fs::symlink_status(copy)); ++number)
    copy = fs::path(file) += ".old" + std::to_string(number);
  fs::copy_file(file, copy);
  return copy;
}

// It only lowers limits: the user may have set them for a reason that this test did not meet.
StoredProfile accept_profile(Job& job) {
  StoredProfile stored = stored_profile_of(job);
  const std::optional<Profile> held = limits_that_held(job.journal.history());
  if (!held) {
    fmt::print(stderr, "anygemm: the test has not passed, so there is no profile to accept\n");
    return stored;
  }
  stored.now = strictest(*held, stored.before.value_or(kNoLimits));
  if (stored.now == stored.before) return stored;
  if (stored.before) stored.copy = keep_copy(stored.file);
  // A link stays a link.
  save_profile(fs::weakly_canonical(stored.file), *stored.now, device_of(job).facts);
  return stored;
}

ExitStatus run_jobs(std::deque<Job>& jobs, const SoakReports& reports, const CommonOptions& common,
                    const SoakRequest& request) {
  plan_runs(jobs, request);
  if (request.accept_profile) {
    for (Job& job : jobs) stored_profile_of(job);  // A bad profile is reported before the test starts.
  }
  const std::exception_ptr failure = run_side_by_side(jobs, reports, request);
  std::vector<SoakSummary> summaries;
  for (Job& job : jobs) {
    const History& history = job.journal.history();
    if (!history.finish) continue;
    std::optional<StoredProfile> stored;
    if (request.accept_profile && !failure) stored = accept_profile(job);
    summaries.push_back(summarize(history, resume_command(request.arguments), stored));
    if (request.all_devices) job.reports.write({&summaries.back(), 1});
  }
  if (failure) std::rethrow_exception(failure);
  reports.write(summaries);
  reports.print(summaries, common.json);
  return worst_verdict(summaries) == Verdict::failed ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace

ExitStatus run_soak(const CommonOptions& common, const SoakRequest& request) {
  check_consent(with_flags({}, request), request);
  if (std::error_code error; request.hwmon_root && !fs::is_directory(*request.hwmon_root, error)) {
    refuse("--hwmon-root is '" + request.hwmon_root->string() + "', which is not a folder");
  }
  require_vulkan_device(common, "soak");

  std::vector<std::optional<DeviceListing>> devices;
  std::vector<fs::path> folders{request.folder()};
  if (request.all_devices) {
    for (const DeviceListing& listing : every_gpu()) {
      devices.emplace_back(listing);
      folders.push_back(request.folder() / ("device-" + std::to_string(listing.index)));
    }
  } else if (request.resume && common.device.empty()) {
    devices.emplace_back();
  } else {
    devices.emplace_back(chosen_device(common.device));
  }
  prepare_folders(folders, request);
  if (request.trace) check_trace(*request.trace, folders);
  const SoakReports reports(request.folder(), request.all_devices);
  std::deque<Job> jobs;
  for (const std::optional<DeviceListing>& device : devices) {
    jobs.emplace_back(folders[jobs.size() + (request.all_devices ? 1 : 0)]).device = device;
  }
#ifdef SIGXFSZ
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit would otherwise kill the process like a power-off.
#endif
  try {
    return run_jobs(jobs, reports, common, request);
  } catch (const DiskFailure& failure) {
    const bool has_begun =
        std::ranges::any_of(jobs, [](const Job& job) { return !job.journal.history().runs.empty(); });
    throw std::runtime_error(
        fmt::format("{}. The disk stopped the test, not the device. Make room on it{}", failure.what(),
                    has_begun ? ", then run: " + resume_command(request.arguments) : ""));
  }
}

}  // namespace anygemm::host
