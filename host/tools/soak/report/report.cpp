#include "host/tools/soak/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "host/core/files.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/records_json.h"

namespace anygemm::host {

using namespace soak;

namespace {

Json limits_json(const std::optional<Profile>& limits) {
  if (!limits) return {};
  const bool has_budget = limits->submission_seconds != kNoLimits.submission_seconds;
  return {{"load_percent", limits->load_percent},
          {"budget_seconds", has_budget ? Json(limits->submission_seconds) : Json()},
          {"max_batch", limits->max_batch != 0 ? Json(limits->max_batch) : Json()}};
}

Json profile_json(const SoakSummary& summary) {
  Json profile = limits_json(summary.profile);
  if (summary.profile) profile["file"] = summary.stored ? Json(path_text(summary.stored->file)) : Json();
  return profile;
}

Json stored_json(const std::optional<StoredProfile>& stored) {
  if (!stored) return {};
  return {{"file", path_text(stored->file)},
          {"before", limits_json(stored->before)},
          {"now", limits_json(stored->now)},
          {"copy", stored->copy ? Json(path_text(*stored->copy)) : Json()}};
}

Json device_report(const SoakSummary& summary) {
  const History& history = *summary.history;
  const Json run = json_of(history.runs.back());
  Json report{{"verdict", name_of(summary.verdict)}, {"headline", summary.headline}};
  report.update(json_of(history.finish.value_or(Finish())));
  report.update(Json{{"faults", summary.faults},
                     {"advice", summary.advice},
                     {"notes", history.notes},
                     {"device", run["device"]},
                     {"settings", run["settings"]},
                     {"profile", profile_json(summary)},
                     {"stored_profile", stored_json(summary.stored)},
                     {"temperature_watched", summary.was_temperature_watched},
                     {"products", summary.products},
                     {"peaks", json_of(summary.peaks)},
                     {"rates", Json::array()},
                     {"runs", json_of(history.runs)},
                     {"steps", Json::array()},
                     {"samples", json_of(history.samples)}});
  for (const PatternRates& rates : summary.rates) {
    report["rates"].push_back(Json{{"pattern", name_of(rates.pattern)},
                                   {"steps", rates.steps},
                                   {"products", rates.gemms},
                                   {"verified_flops", rates.verified_flops},
                                   {"unverified_flops", rates.unverified_flops},
                                   {"least_share", rates.least_share},
                                   {"busy_share", rates.busy_share}});
  }
  for (const StepRecord& record : history.steps)
    report["steps"].emplace_back(json_of(record)).update(json_of(record.result));
  return report;
}

std::string json_text(std::span<const SoakSummary> summaries, bool of_all_devices) {
  if (!of_all_devices) return json_report(device_report(summaries.front()));
  Json report{{"verdict", name_of(worst_verdict(summaries))}};
  for (const SoakSummary& summary : summaries) report["devices"].push_back(device_report(summary));
  return json_report(report);
}

}  // namespace

SoakReports::SoakReports(const std::filesystem::path& folder, bool of_all_devices)
    : json_(folder / kJsonName), html_(folder / kHtmlName), of_all_devices_(of_all_devices) {}

void SoakReports::write(std::span<const SoakSummary> summaries) const {
  json_.write([&](std::ostream& file) { file << json_text(summaries, of_all_devices_); });
  html_.write([&](std::ostream& file) { file << soak_html(summaries); });
}

void SoakReports::withdraw(const std::string& resume_command) const {
  std::error_code error;
  // Behind a link, the file goes and the link stays.
  const std::filesystem::path json = std::filesystem::canonical(json_.name(), error);
  if (std::filesystem::is_regular_file(json, error)) std::filesystem::remove(json, error);
  try {
    html_.write([&](std::ostream& file) { file << unfinished_soak_html(resume_command); });
  } catch (const std::runtime_error& failure) {
    throw DiskFailure(failure.what());
  }
}

void SoakReports::print(std::span<const SoakSummary> summaries, bool as_json) const {
  if (as_json) {
    fmt::print("{}", json_text(summaries, of_all_devices_));
    return;
  }
  for (const SoakSummary& summary : summaries) {
    print_field("verdict", summary.headline);
    for (const std::string& fault : summary.faults) print_field("fault", fault);
    for (const auto& [label, value] : facts_of(summary)) print_field(label, value);
    for (const std::string& note : summary.history->notes) print_field("note", note);
    for (const std::string& advice : summary.advice) print_field("next", advice);
    if (of_all_devices_) fmt::print("\n");
  }
  print_field("report", html_.name());
}

Verdict worst_verdict(std::span<const SoakSummary> summaries) {
  return std::ranges::max_element(summaries, {}, &SoakSummary::verdict)->verdict;
}

}  // namespace anygemm::host
