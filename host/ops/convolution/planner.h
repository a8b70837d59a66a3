#pragma once

#include "host/device/facts.h"
#include "host/ops/convolution/problem.h"
#include "host/plan/plan.h"

// Chooses a convolution's kernel, and lists its dispatches.
namespace anygemm::host {

// A kernel is named convolution_scalar-tMxNxK or convolution_matrix-tMxNxK, after its tile. A family alone,
// "scalar" or "matrix", may be forced or avoided too. The tile changes no bit. Pure; throws Error.
Plan make_convolution_plan(const Convolution& convolution, const DeviceFacts& facts,
                           const PlanOptions& options = {});

}  // namespace anygemm::host
