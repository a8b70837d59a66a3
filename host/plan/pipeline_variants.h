#pragma once

#include <functional>

#include "host/plan/plan.h"

// The pipelines of one kernel differ by how its work is sliced. One that loops over items, or can resume its
// accumulators, also does the work of one that cannot, and gives the same bits.
namespace anygemm::host {

// A key without the constants that depend only on the slicing.
PipelineKey without_slicing(PipelineKey key);

// Replaces pipelines of `plan` with those of `lender` that do their work, except any that `is_at_hand` names.
void borrow_pipelines(Plan& plan, const Plan& lender,
                      const std::function<bool(const PipelineKey&)>& is_at_hand = {});

}  // namespace anygemm::host
