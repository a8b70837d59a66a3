#pragma once

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/commands.h"

// Makes a Problem from flags alone, for `anygemm plan` and `anygemm multiply --random`.

namespace anygemm::host {

// The result's type for an A of this type, without scales or --out-type.
Type default_result_type(Type a_type);

// The matrices have no padding, and those of a batch follow each other. An i8 GEMM gets scales for both A and
// B unless its result is i32. Throws if the flags disagree, but does not validate the problem.
Problem synthetic_problem(const PlanRequest& request);

}  // namespace anygemm::host
