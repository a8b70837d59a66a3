#pragma once

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/commands.h"

namespace anygemm::host {

// For an A of this type, without scales or --out-type.
Type default_result_type(Type a_type);

// The product that `plan` and `multiply --random` mean by their flags: matrices without gaps, one after
// another, and an i8 product scaled on both sides unless its result is i32. Throws if the flags disagree;
// the problem itself is yet to be validated.
Problem synthetic_problem(const PlanRequest& request);

}  // namespace anygemm::host
