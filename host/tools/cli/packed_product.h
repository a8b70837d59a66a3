#pragma once

#include "host/managed/device.h"
#include "host/managed/host_gemm.h"
#include "host/plan/plan.h"
#include "host/tools/cli/multiply_inputs.h"

namespace anygemm::host {

// Like multiply_on_host_memory, but A is first packed on the device, outside the reported time. A packed
// operand cannot be cut into pieces, so the device must hold all of the product.
HostGemmReport multiply_with_packed_a(Device& device, LoadedProduct& loaded, const PlanOptions& options);

}  // namespace anygemm::host
