#pragma once

#include "host/device/facts.h"
#include "host/ops/gemm/problem.h"
#include "host/ops/request.h"
#include "host/plan/plan.h"

namespace anygemm::host {

// A problem of a few tiles and steps, whole and ragged, that takes the same pipelines as a plan.
struct SelfTestProblem {
  Problem problem;  // Its operands are plain. For a grouped GEMM, it is each of two groups.
  // The orders that the plan's operands were packed in, where that is not their plain one.
  Packing a_packing = Packing::none;
  Packing b_packing = Packing::none;
  PlanOptions options;
};

// `request` is a GEMM or a grouped GEMM, and reads A and B.
SelfTestProblem self_test_problem(const Request& request, const Plan& plan, const DeviceFacts& facts);

}  // namespace anygemm::host
