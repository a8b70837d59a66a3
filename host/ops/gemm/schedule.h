#pragma once

#include <cstdint>

#include "host/ops/gemm/tiling.h"
#include "host/plan/plan.h"

namespace anygemm::host {

// Turns a tiling into dispatches and slices that keep to the workspace, the device's limits, the time
// budget and the load limit. None of those changes the order of a sum. Fills all but the plan's name
// and needs.
Plan schedule(const Tiling& tiling, const PlanOptions& options, uint64_t workspace_limit);

}  // namespace anygemm::host
