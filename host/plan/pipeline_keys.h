#pragma once

#include "host/plan/plan.h"
#include "host/plan/tiling.h"

// The module and the specialization constants of each pass. A constant that a pass does not read is left
// at a fixed value, so that products which differ only there share a pipeline.
namespace anygemm::host {

PipelineKey main_pipeline(const Tiling& tiling, bool resumable);
PipelineKey reduce_pipeline(const Tiling& tiling);
PipelineKey pack_pipeline(const Tiling& tiling, const Storage& input);
PipelineKey table_pipeline();

}  // namespace anygemm::host
