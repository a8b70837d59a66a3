#pragma once

#include <cstdint>

#include "host/ops/fusion/fusion.h"
#include "host/ops/pack/packed_form.h"

// The passes of a fusion that has too many tokens for one dispatch: shaders/fusion/rows.comp.
namespace anygemm::host {

// How a pass leaves its rows: as a GEMM's B would be packed, or without gaps.
struct RowForm {
  Type type = Type::f32;
  PackedForm form;

  [[nodiscard]] uint64_t bytes() const { return form.bytes(1); }
};

RowForm row_form(Type type, uint64_t rows, uint64_t width, Packing packing, const Target& target);

// The rows of B that the batches tell apart, for each token.
uint64_t input_slots(const Problem& problem);

// Norms B, if the fusion has a norm, and writes it to the start of the workspace.
Plan plan_input_pass(const Fusion& fusion, const RowForm& output, const Target& target,
                     const PlanOptions& options);

// Gates or mixes the problems' Ds into the result. With Packing::none, that lies as the fusion says.
Plan plan_result_pass(const Fusion& fusion, Packing packing, const Target& target,
                      const PlanOptions& options);

}  // namespace anygemm::host
