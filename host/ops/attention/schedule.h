#pragma once

#include "host/ops/attention/launches.h"
#include "host/plan/plan.h"

namespace anygemm::host {

// Lists the dispatches of all rounds, within the time budget, the load limit and the driver's limits. An item
// that is too long for those stops between two steps and resumes, which changes no bit.
Plan schedule(const AttentionLaunches& launches, const PlanOptions& options);

}  // namespace anygemm::host
