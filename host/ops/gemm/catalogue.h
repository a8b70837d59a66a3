#pragma once

#include <vector>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// The kernels among which the planner chooses for this kind of GEMM, with the matrix kernels fitted to the
// device's shapes and to inputs that are already packed. Not every one is legal. Each family lists its own,
// which sweeps on an H100 chose, with smaller tiles for devices that have less shared memory or fewer
// registers.
std::vector<Kernel> catalogue(const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
