#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "bench/job.h"

namespace anygemm::bench {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadUsage = 2;

enum class Study { none, slicing, load };

struct Options {
  Study study = Study::none;
  std::vector<Job> jobs;
  std::string device;
  std::filesystem::path json_file;
  std::filesystem::path ggml_peer;
};

// The options, or the status to exit with after help or a usage error has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace anygemm::bench
