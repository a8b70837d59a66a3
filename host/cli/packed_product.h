#pragma once

#include "host/cli/multiply_inputs.h"
#include "host/plan/plan.h"
#include "host/runtime/device.h"
#include "host/runtime/host_product.h"

namespace anygemm::host {

// Like multiply_on_host_memory, but A is first packed on the device, outside the reported time. A packed
// operand cannot be cut into pieces, so the device must hold all of the product.
HostProductReport multiply_with_packed_a(Device& device, LoadedProduct& loaded, const PlanOptions& options);

}  // namespace anygemm::host
