#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/common/parser.h"

// The subcommand `anygemm tune`. flags.cpp declares its flags, and command.cpp runs it.

namespace anygemm::host {

struct TuneRequest {
  std::optional<std::filesystem::path> model;
  std::vector<std::string> tokens;
  std::optional<uint64_t> context;
  std::vector<std::string> cache_types;
  std::optional<std::string> determinism;
  bool lists = false;
  std::optional<double> seconds;
  std::vector<std::string> suites;
  std::vector<std::string> shapes;
  std::vector<std::string> shape_files;
  std::optional<std::filesystem::path> output;
  LimitFlags limits;
  bool restart = false;
  bool rolled = false;
};

void add_tune_flags(FlagSet flags, TuneRequest& request);
ExitStatus run_tune(const CommonOptions& common, const TuneRequest& request);

}  // namespace anygemm::host
