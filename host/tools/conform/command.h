#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/common/parser.h"

// The subcommands `anygemm conform` and `anygemm report`. flags.cpp declares their flags, and command.cpp
// runs them.

namespace anygemm::host {

struct ConformRequest {
  bool quick = false;
  bool full = false;
  std::vector<std::string> filters;
  std::vector<std::string> cases;  // Whole ids, of any level.
  std::optional<std::string> mask;
  std::optional<std::filesystem::path> folder;
  std::optional<uint64_t> workers;
  std::optional<double> timeout_seconds;
  bool all_devices = false;
  bool validate = false;
  bool unrolled = false;
  bool list = false;
  std::optional<std::filesystem::path> device_file;
  std::vector<std::string> compared;  // Reports, or their folders.
  bool is_worker = false;
  bool has_benchmark = false;  // Its cases count among those that a filter can match.
};

struct ReportRequest {
  ConformRequest suite{.has_benchmark = true};
  std::optional<std::filesystem::path> file;
  std::optional<std::filesystem::path> ggml_vulkan;
  std::string invoked_as;  // The command's first word.
};

void add_conform_flags(FlagSet flags, ConformRequest& request);
ExitStatus run_conform(const CommonOptions& common, const ConformRequest& request);

void add_report_flags(FlagSet flags, ReportRequest& request);
ExitStatus run_report(const CommonOptions& common, const ReportRequest& request);

}  // namespace anygemm::host
