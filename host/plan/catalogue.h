#pragma once

#include <vector>

#include "host/device/facts.h"
#include "host/plan/kernel.h"

namespace anygemm::host {

// The kernels among which the planner chooses, with the matrix kernels fitted to the device's shapes.
// Not every one is legal for a given product or device.
std::vector<Kernel> catalogue(const DeviceFacts& facts);

}  // namespace anygemm::host
