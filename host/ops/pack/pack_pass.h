#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/device/target.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/storage.h"
#include "host/ops/pack/packed_form.h"
#include "host/ops/pack/packing.h"
#include "host/plan/plan_builder.h"

// The passes that rewrite an input in a packed form, for a packing plan or as the first pass of a GEMM.
namespace anygemm::host {

// One input, and the memory that holds its packed form.
struct PackJob {
  Storage plain;
  PackedForm form;
  Operand memory = Operand::workspace;
  uint64_t offset = 0;

  // The input as a GEMM then reads it.
  [[nodiscard]] Storage packed() const;
};

// Items of equal cost, any range of which one dispatch can take.
struct PackPass {
  PipelineKey pipeline;
  Dispatch arguments;  // All but the range.
  uint64_t items = 0;
  double item_seconds = 0;
  uint64_t item_iterations = kPassItemIterations;
  bool follows = false;  // It needs what an earlier pass wrote.
};

// If there are two jobs, they have the same MMA type and shape, and share one pass.
std::vector<PackPass> pack_passes(const std::optional<PackJob>& a, const std::optional<PackJob>& b,
                                  Direction direction, const Groups& groups, const Target& target);

// Cuts a pass into dispatches that keep to the limits.
void add_pass(PlanBuilder& builder, const PackPass& pass);

}  // namespace anygemm::host
