// The benchmark's command line and jobs files.
#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "bench/cases/job.h"
#include "bench/sides/ggml/backends.h"

namespace anygemm::bench {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadUsage = 2;

// The value of --device that asks for the portable GEMM on the CPU.
inline constexpr const char* kCpuDevice = "cpu";

enum class Study { none, slicing, load };

struct Options {
  Study study = Study::none;
  bool compiles_only = false;
  std::vector<BenchJob> jobs;
  std::string device;
  uint32_t cpu_threads = 0;  // Zero: all.
  std::filesystem::path json_file;
  std::filesystem::path ggml_peer;
  std::vector<GgmlBackend> ggml_backends;
};

// The options, or the status to exit with after help or a usage error has been printed.
std::variant<Options, int> parse_options(int argc, const char* const* argv);

}  // namespace anygemm::bench
