#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "host/tools/common/parser.h"
#include "host/tools/soak/records.h"

// The subcommand `anygemm soak`. flags.cpp declares its flags, and command.cpp runs it.

namespace anygemm::host {

// A setting that is not given has its default value, or with `resume` the value in the journal.
struct SoakRequest {
  std::optional<double> seconds;
  std::vector<soak::Pattern> patterns;
  LimitFlags limits;
  std::optional<uint32_t> memory_percent;
  std::optional<double> max_celsius;
  std::optional<std::filesystem::path> out;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> hwmon_root;
  bool resume = false;
  bool all_devices = false;
  bool allow_pulses = false;
  bool accept_profile = false;
  std::vector<std::string> arguments;  // As typed, after "soak".

  [[nodiscard]] std::filesystem::path folder() const { return out.value_or("anygemm-soak"); }
};

void add_soak_flags(FlagSet flags, SoakRequest& request);
ExitStatus run_soak(const CommonOptions& common, const SoakRequest& request);

}  // namespace anygemm::host
