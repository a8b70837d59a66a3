#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "host/tools/common/output_file.h"
#include "host/tools/soak/report/summary.h"

// Writes the soak test's reports: as text on standard output, as JSON and as an HTML page.

namespace anygemm::host {

// report.json and report.html in one folder. Each is replaced whole or not at all.
class SoakReports {
 public:
  static constexpr const char* kJsonName = "report.json";
  static constexpr const char* kHtmlName = "report.html";

  // Throws now if they could not be written. With `of_all_devices`, they have a part for each device.
  SoakReports(const std::filesystem::path& folder, bool of_all_devices);

  void write(std::span<const SoakSummary> summaries) const;
  // The same on standard output.
  void print(std::span<const SoakSummary> summaries, bool as_json) const;
  // Removes the earlier verdict. Call it as a run begins, so that a power-off does not leave that verdict
  // behind.
  void withdraw(const std::string& resume_command) const;

 private:
  OutputFile json_;
  OutputFile html_;
  bool of_all_devices_;
};

// One page with a section for each device. It has no script and loads nothing.
std::string soak_html(std::span<const SoakSummary> summaries);
// The page while a test runs, which is also what the user finds after a power-off.
std::string unfinished_soak_html(const std::string& resume_command);

Verdict worst_verdict(std::span<const SoakSummary> summaries);

}  // namespace anygemm::host
