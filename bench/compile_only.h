#pragma once

#include "bench/options.h"

namespace anygemm::bench {

// Compiles each pipeline of the jobs' plans once, in turn, and runs none. Before each, and after each plan,
// it prints a line of JSON. Returns false if the driver refused a pipeline.
bool compile_jobs(const Options& options);

}  // namespace anygemm::bench
