// The kinds of run that anygemm-bench makes. Each prints as it goes, and returns false if a result of
// anygemm's was wrong or its device failed.
#pragma once

#include <iostream>
#include <string_view>

#include "bench/options.h"
#include "bench/report/report.h"
#include "host/managed/options.h"

namespace anygemm::bench {

// On a Vulkan device: loads each case, checks every side, and times those that are right.
bool run_on_vulkan(const Options& options);
// The same, for a caller that wants the results themselves.
BenchReport measure_on_vulkan(const Options& options);

// --device cpu: the same for the portable GEMM, beside OpenBLAS.
bool run_on_cpu(const Options& options);

// --study: measures what slicing or a load limit costs each case of the one job.
bool run_study(const Options& options);

// --compile-only: compiles each pipeline of the jobs' plans once, in turn, and runs none. Before each, and
// after each plan, it prints a line of JSON. Returns false if the driver refused a pipeline.
bool compile_jobs(const Options& options);

inline void print_warning(host::Severity severity, std::string_view message) {
  if (severity != host::Severity::note) std::cerr << message << "\n";
}

}  // namespace anygemm::bench
