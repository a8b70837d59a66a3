// Shields the portable GEMM from the host program's floating-point modes.
#pragma once

#include <functional>

namespace anygemm::host {

// Runs `work` with rounding to nearest even, subnormals kept and no traps, then gives this thread back its
// modes and exception flags.
void in_ieee_environment(const std::function<void()>& work);

}  // namespace anygemm::host
