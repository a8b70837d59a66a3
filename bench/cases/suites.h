#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/cases/job.h"

// The benchmark's named lists of cases.
namespace anygemm::bench {

// The lists of cases that --suite names.
std::map<std::string, std::vector<BenchCase>> suites();

}  // namespace anygemm::bench
