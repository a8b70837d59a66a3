#pragma once

#include <vector>

#include "host/plan/kernel.h"
#include "host/plan/product.h"
#include "host/plan/target.h"

namespace anygemm::host {

// The kernels among which the planner chooses for this kind of product, with the matrix kernels fitted to the
// device's shapes and to inputs that are already packed. Not every one is legal.
std::vector<Kernel> catalogue(const Product& product, const Target& target);

}  // namespace anygemm::host
