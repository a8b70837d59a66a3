#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/common/parser.h"

// The subcommand `anygemm conform`. flags.cpp declares its flags, and command.cpp runs it.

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
};

void add_conform_flags(FlagSet flags, ConformRequest& request);
ExitStatus run_conform(const CommonOptions& common, const ConformRequest& request);

}  // namespace anygemm::host
