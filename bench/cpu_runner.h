#pragma once

#include "bench/options.h"

// The benchmark on the CPU, for --device cpu.
namespace anygemm::bench {

// Times the portable GEMM on the CPU, beside OpenBLAS. False if one of anygemm's results was wrong.
bool run_on_cpu(const Options& options);

}  // namespace anygemm::bench
