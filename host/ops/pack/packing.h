#pragma once

#include <cstdint>

#include "host/device/facts.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"

// Plans that pack an input ahead of the GEMMs that read it, or unpack it again.
namespace anygemm::host {

enum class Direction { pack, unpack };

struct PackingPlan {
  // It needs no workspace. The plain operand keeps its own place among the operands, with a_scales and
  // a_zeros if it has them, and the packed one takes Operand::d's.
  Plan plan;
  MatrixDesc packed;  // Stands for the operand in later problems.
  uint64_t packed_bytes = 0;
};

// Plans the rewriting of A (weights, once) or B (activations that several GEMMs share) in the order that
// is best on this device for GEMMs like `problem`, which describes the plain operand in both directions.
// Those GEMMs may differ from it in everything but that operand, k, the types of A and B, and the
// narrowing; prepared activations also serve any other quantized A. Packed A is never rounded, and is at most
// 5% larger. B is rounded where the narrowing allows, and cannot then be unpacked. Of the options, only the
// time budget, the slowness and the load limit count. Pure; throws Error.
PackingPlan make_packing_plan(const Problem& problem, Operand operand, Direction direction,
                              const DeviceFacts& facts, const PlanOptions& options = {});

}  // namespace anygemm::host
