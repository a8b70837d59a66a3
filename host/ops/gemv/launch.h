#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/ops/fusion/stages.h"
#include "host/ops/gemm/arguments.h"
#include "host/ops/gemm/tiling.h"
#include "host/plan/plan.h"

// The pipeline and the push constants of the GEMV families, which multiply a few tokens in one dispatch.
namespace anygemm::host {

// A matrix that is contiguous along M, as the GEMV kernels address C and D.
struct Lines {
  Operand operand = Operand::d;
  uint32_t group = 0;
  Type type = Type::f32;
  uint64_t stride = 0;  // In bytes, from one token or routed batch to the next.
};

// C or D of a GEMM that gemv_fault accepts.
Lines lines_of(const Gemm& gemm, const Storage& matrix);

// What one dispatch computes: a GEMM, or those of a fusion that are alike, with its stages.
struct GemvLaunch {
  std::vector<const Gemm*> gemms;  // Each one's group_index names its operands.
  Stages stages;
  std::optional<Lines> c;       // With a gate and only one GEMM, it holds the gate's values.
  std::optional<Lines> result;  // It replaces the GEMMs' own Ds.

  [[nodiscard]] bool has_two_sides() const { return stages.gate != Gate::none && gemms.size() == 2; }
  [[nodiscard]] bool fits_push_constants() const;
};

GemvLaunch launch_of(const Gemm& gemm);
// Whether one pipeline and one set of strides serve both.
bool can_share_dispatch(const Gemm& x, const Gemm& y);

// A routed GEMV kernel reads an expert's weights anew for each token, which pays only if few share one.
bool has_few_tokens(const Gemm& gemm);

// Why no GEMV kernel of this tile can run the GEMM, or nothing.
std::string gemv_fault(const Kernel& kernel, const Gemm& gemm);

// These two take the tiling's Gemm::launch, if it has one.
PipelineKey gemv_pipeline(const Tiling& tiling);
Dispatch gemv_arguments(const Tiling& tiling, Range tiles);

}  // namespace anygemm::host
