#pragma once

#include <cstddef>
#include <functional>

#include "host/plan/plan.h"

// Refuses an output that shares memory with another operand. The spans have passed their own checks.
namespace anygemm::host {

// Within one GEMM.
void check_operands_are_apart(const OperandNeeds& needs, const Operands& operands);

// Between one group's D and another group's operands, in O(n log n). It allocates only above 64 groups.
void check_groups_are_apart(const Plan& plan, const std::function<Operands(size_t group)>& read);

}  // namespace anygemm::host
