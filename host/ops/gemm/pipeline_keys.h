#pragma once

#include "host/ops/gemm/tiling.h"
#include "host/plan/plan.h"

// The module and the specialization constants of each pass of a GEMM.
namespace anygemm::host {

PipelineKey main_pipeline(const Tiling& tiling, bool resumable);
// Takes the tiling of a split-f16 kernel's fallback.
PipelineKey fallback_pipeline(const Tiling& tiling, bool resumable);
PipelineKey reduce_pipeline(const Tiling& tiling);
PipelineKey route_pipeline(const Tiling& tiling);
PipelineKey table_pipeline();

}  // namespace anygemm::host
