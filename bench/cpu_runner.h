#pragma once

#include "bench/options.h"

namespace anygemm::bench {

// Times the portable product on the CPU, beside OpenBLAS. False if one of anygemm's results was wrong.
bool run_on_cpu(const Options& options);

}  // namespace anygemm::bench
