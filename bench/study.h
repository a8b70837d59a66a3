#pragma once

#include "bench/options.h"

// The benchmark's --study, which measures what slicing and load limits cost.
namespace anygemm::bench {

// Measures what the managed queue's limits cost, on each case of the one job, and prints a table for each.
// False if a result was wrong.
bool run_study(const Options& options);

}  // namespace anygemm::bench
