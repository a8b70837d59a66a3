#include "host/runtime/request.h"

#include <string>

#include "host/error.h"
#include "host/plan/planner.h"
#include "host/plan/validate.h"

namespace anygemm::host {

Plan plan_request(const Request& request, const DeviceFacts& facts, const PlanOptions& options) {
  if (const auto* problem = std::get_if<Problem>(&request)) return make_plan(*problem, facts, options);
  if (const auto* packing = std::get_if<PackingRequest>(&request)) {
    return make_packing_plan(packing->problem, packing->operand, packing->direction, facts, options).plan;
  }
  return make_plan(std::get<std::vector<Problem>>(request), facts, options);
}

uint64_t least_workspace_of(const Request& request, const DeviceFacts& facts, const PlanOptions& options) {
  if (std::holds_alternative<PackingRequest>(request)) return 0;
  if (const auto* problem = std::get_if<Problem>(&request)) {
    return least_workspace_bytes(*problem, facts, options);
  }
  return least_workspace_bytes(std::get<std::vector<Problem>>(request), facts, options);
}

void validate_groups(const Plan& plan, std::span<const Operands> groups) {
  const size_t count = plan.later_groups.size() + 1;
  if (groups.size() != count) {
    throw Error(Failure::invalid_argument, "group_count is " + std::to_string(groups.size()) +
                                               ", but the plan has " + std::to_string(count));
  }
  size_t group = 0;
  try {
    validate(plan.needs, groups[0]);
    for (group = 1; group < count; ++group) {
      // No group may overlap the one workspace.
      OperandNeeds needs = plan.later_groups[group - 1];
      Operands operands = groups[group];
      needs.bytes.at(static_cast<size_t>(Operand::workspace)) = plan.workspace_bytes;
      operands[Operand::workspace] = groups[0][Operand::workspace];
      operands[Operand::marks] = {};
      validate(needs, operands);
    }
  } catch (const Error& error) {
    if (count == 1) throw;
    throw Error(error.failure(), "group " + std::to_string(group) + ": " + error.what());
  }
}

}  // namespace anygemm::host
