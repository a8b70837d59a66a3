#pragma once

#include "host/ops/gemm/shape.h"
#include "host/tools/harness/workload.h"

namespace anygemm::host::tune {

// The workload of `shape`, with some experts far more popular than others, as in a trained model. Under even
// routing all experts get about as many tokens, and the tile that just holds those wins by that alone.
harness::SharedWorkload with_uneven_routing(harness::SharedWorkload workload, const GemmShape& shape);

}  // namespace anygemm::host::tune
