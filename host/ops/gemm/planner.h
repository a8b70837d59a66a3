#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/gemm/costs.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// The GEMM planner: it lists kernels, rejects those that cannot run, estimates the rest, and plans the
// fastest.
namespace anygemm::host {

// One kernel of the catalogue, at its best split-K.
struct Candidate {
  std::string kernel;
  std::array<uint32_t, 3> tile{};
  std::string rejection;  // Why it cannot run; empty if it can.
  double seconds = 0;     // Estimated, if it can.
};

// All are pure functions, validate the problem first, and throw Error.
Plan make_plan(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options = {});

// Kernels that can run, fastest first, then the rejected ones.
std::vector<Candidate> rank_candidates(const Problem& problem, const DeviceFacts& facts,
                                       const PlanOptions& options = {});

// What Plan::shape would be.
std::string shape_text(const Problem& problem, const DeviceFacts& facts);

// These kernels in their order, judged as the planner would judge them if they were in its catalogue.
std::vector<Candidate> judge_kernels(const Problem& problem, const DeviceFacts& facts,
                                     std::span<const KernelChoice> choices,
                                     const TrialCosts* costs = nullptr);

// The smallest workspace_limit under which make_plan succeeds.
uint64_t least_workspace_bytes(const Problem& problem, const DeviceFacts& facts,
                               const PlanOptions& options = {});

// A grouped GEMM: one launch for many GEMMs, each with operands of its own. They may differ in their sides,
// leading dimensions, alpha and beta, and in nothing else; none has batches or routing.
Plan make_plan(std::span<const Problem> groups, const DeviceFacts& facts, const PlanOptions& options = {});
std::vector<Candidate> rank_candidates(std::span<const Problem> groups, const DeviceFacts& facts,
                                       const PlanOptions& options = {});
uint64_t least_workspace_bytes(std::span<const Problem> groups, const DeviceFacts& facts,
                               const PlanOptions& options = {});

}  // namespace anygemm::host
