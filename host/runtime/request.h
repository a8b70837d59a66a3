#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "host/device/facts.h"
#include "host/plan/packing.h"
#include "host/plan/plan.h"
#include "host/plan/problem.h"

namespace anygemm::host {

// The arguments of make_packing_plan.
struct PackingRequest {
  Problem problem;
  Operand operand = Operand::a;
  Direction direction = Direction::pack;
};

// What a plan is made from, kept so that it can be made again with other options: one product, the groups of
// a grouped product, or a packing.
using Request = std::variant<Problem, std::vector<Problem>, PackingRequest>;

Plan plan_request(const Request& request, const DeviceFacts& facts, const PlanOptions& options);
uint64_t least_workspace_of(const Request& request, const DeviceFacts& facts, const PlanOptions& options);

// validate(OperandNeeds, Operands) for each group of a plan, which has one unless it is grouped.
void validate_groups(const Plan& plan, std::span<const Operands> groups);

}  // namespace anygemm::host
