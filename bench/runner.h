// Runs the jobs on a Vulkan device: it loads each case, checks every side, and times those that are right.
#pragma once

#include "bench/options.h"

namespace anygemm::bench {

// Runs every job, printing rows as they finish. False if a result of anygemm's was wrong or its device
// failed.
bool run_jobs(const Options& options);

}  // namespace anygemm::bench
