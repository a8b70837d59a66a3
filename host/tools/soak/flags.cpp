#include <algorithm>

#include "host/tools/common/flag_values.h"
#include "host/tools/soak/command.h"

// The flags of `anygemm soak`.

namespace anygemm::host {

using namespace soak;

namespace {

// In the order given, each once.
std::vector<Pattern> parse_patterns(const std::vector<std::string>& names) {
  std::vector<Pattern> patterns;
  for (const std::string& typed : names) {
    std::string name = normalized(typed);
    std::erase(name, ' ');
    bool is_known = false;
    for (const Pattern pattern :
         {Pattern::ladder, Pattern::steady, Pattern::memory, Pattern::threads, Pattern::pulse}) {
      if (name != name_of(pattern) && (name != "all" || pattern == Pattern::pulse)) continue;
      is_known = true;
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
    if (!is_known) refuse_value("--pattern", typed, "one of ladder, steady, memory, threads, pulse and all");
  }
  return patterns;
}

}  // namespace

void add_soak_flags(FlagSet flags, SoakRequest& request) {
  flags.add_parsed("--duration", "TIME", "How long to run, such as 90s or 1h30m; by default 10m",
                   request.seconds, parse_duration);
  flags
      .add_list("--pattern", "ladder|steady|memory|threads|pulse|all",
                "The load patterns, which share the time; by default ladder. `all` means all but pulse",
                [&](FlagSet::Texts names) { request.patterns = parse_patterns(names); })
      .split_at_commas();
  flags.add_switch("--allow-pulses", "Allow the pulse pattern, which may power off the computer",
                   request.allow_pulses);
  flags.add_limits(request.limits, "The largest batch size; by default 16384");
  flags.add_parsed("--memory", "PERCENT",
                   "The share of the device's memory to use; by default 80, or 25 if it is system memory",
                   request.memory_percent, parse_load_percent);
  flags.add_parsed("--max-temperature", "CELSIUS",
                   "Stop when the GPU reaches this temperature; by default 90", request.max_celsius,
                   parse_celsius);
  flags.add_folder("--out", "The folder for the journal and the reports; by default anygemm-soak",
                   request.out);
  flags.add_switch("--resume", "Continue the test in that folder, under lower limits if a step failed",
                   request.resume);
  flags.add_switch("--accept-profile",
                   "If the test passes, lower the device's profile to the limits that held",
                   request.accept_profile);
  flags.add_switch("--all-devices", "Test every GPU at once", request.all_devices).excludes("--device");
  flags.add_trace(request.trace);
  flags.add_folder("--hwmon-root",
                   "The folder of Linux's sensors, beside drm and powercap; by default /sys/class/hwmon",
                   request.hwmon_root);
}

}  // namespace anygemm::host
