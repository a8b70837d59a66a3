#pragma once

#include <vector>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// The kernels among which the planner chooses for this kind of GEMM. Not every one is legal. Each family
// lists its own. They were chosen by timing many on an H100, with smaller tiles added for devices that have
// less shared memory or fewer registers.
std::vector<Kernel> catalogue(const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
