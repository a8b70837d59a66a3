#pragma once

#include "bench/options.h"

// Compiles the benchmark's kernels without running them, so that a compiler's output can be inspected.
namespace anygemm::bench {

// Compiles each pipeline of the jobs' plans once, in turn, and runs none. Before each, and after each plan,
// it prints a line of JSON. Returns false if the driver refused a pipeline.
bool compile_jobs(const Options& options);

}  // namespace anygemm::bench
