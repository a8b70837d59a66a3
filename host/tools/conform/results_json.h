#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "host/tools/common/report.h"
#include "host/tools/conform/results.h"

// Writes and reads the suite's results as JSON.
namespace anygemm::host::conform {

// For json_fields.h. A comparison prints these too.
void each_field(Counts& counts, const auto& field) {
  field("passed", counts.passed);
  field("failed", counts.failed);
  field("skipped", counts.skipped);
  field("not_run", counts.not_run);
}

// A list of the cases.
Json speed_json(const std::vector<SpeedResult>& speed);

// report.json. docs/conform.md lists its members.
std::string report_text(const Report& report);
// Both throw invalid_argument with what is wrong. The second names the file too.
Report report_from(std::string_view text);
Report load_report(const std::filesystem::path& file);

// Between the supervisor and its workers. Each value is one line, and reading a damaged one throws Error.
std::string to_line(const Setup& setup);
std::string to_line(const CaseResult& result);
std::string to_line(const SpeedTask& task);
std::string to_line(const SpeedResult& result);
std::string to_line(std::vector<DeviceListing> devices);
Setup setup_from(std::string_view line);
CaseResult result_from(std::string_view line);
SpeedTask speed_task_from(std::string_view line);
SpeedResult speed_from(std::string_view line);
std::vector<DeviceListing> devices_from(std::string_view line);

}  // namespace anygemm::host::conform
