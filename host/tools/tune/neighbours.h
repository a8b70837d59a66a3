#pragma once

#include <vector>

#include "host/ops/gemm/kernel.h"

namespace anygemm::host::tune {

// The kernels that are one change away: in a side of the tile, its share among the workers, the stages or the
// routes. Many are illegal.
std::vector<Kernel> neighbours_of(const Kernel& kernel);

}  // namespace anygemm::host::tune
