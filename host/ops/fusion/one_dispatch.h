#pragma once

#include <optional>
#include <span>
#include <string>

#include "host/ops/fusion/fusion.h"

// A fusion of a few tokens, whose norm, gate and mix run inside the GEMV kernels. Weights that are alike
// share a dispatch. Those of other formats get one of their own, with no barrier between, unless it is a
// gate's.
namespace anygemm::host {

// One GEMM that costs about as much as these of a fusion do together, and so stands for them when a kernel is
// chosen: the first, with `rows` rows.
Problem stacked_problem(const Problem& first, uint64_t rows);

struct GemvPlan {
  Plan plan;
  double seconds = 0;  // With the dispatches of a stage side by side. The plan's own estimate adds them up.
};

// `names` is empty, or one kernel or family for all the dispatches, or a kernel for each. Nothing if the GEMV
// kernels cannot run the fusion, and `fault` then says why.
std::optional<GemvPlan> plan_in_gemvs(const Fusion& fusion, const Target& target, const PlanOptions& options,
                                      std::span<const std::string> names, std::string& fault);

}  // namespace anygemm::host
