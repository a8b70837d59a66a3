#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/device/target.h"
#include "host/ops/fusion/stages.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// A fusion: GEMMs that share their activations, with a norm before them, and a gate or a mix of experts after
// them. backend/include/anygemm_fusion.h has the rules.
namespace anygemm::host {

inline constexpr size_t kMostFusedProblems = 64;

struct Fusion {
  std::vector<Problem>
      problems;  // Each has operands of its own, as a group does. B and the ids are the first's.
  Stages stages;
  std::optional<Problem> next;  // The GEMM whose B the gated result is.
};

// Throws an Error that names the field at fault. In what it returns, B and D are column-major.
Fusion validated(Fusion fusion);

// The tokens of a valid fusion, and the rows of D that each has.
uint64_t token_count(const Problem& problem);
uint64_t slot_count(const Problem& problem);

// Of Operand::result, when it is not packed.
uint64_t plain_result_bytes(const Fusion& fusion);

// Fills in Plan::needs and Plan::later_groups, once the plan has its dispatches and its workspace.
void set_needs(Plan& plan, const Fusion& fusion, const Target& target, uint64_t packed_result_bytes);

}  // namespace anygemm::host
