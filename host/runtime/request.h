#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

#include "host/device/facts.h"
#include "host/plan/packing.h"
#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "host/plan/update.h"

namespace anygemm::host {

// The arguments of make_packing_plan.
struct PackingRequest {
  Problem problem;
  Operand operand = Operand::a;
  Direction direction = Direction::pack;
};

// What a plan is made from, kept so that it can be made again with other options: one product, the groups of
// a grouped product, a packing, or a rank update.
using Request = std::variant<Problem, std::vector<Problem>, PackingRequest, Update>;

Plan plan_request(const Request& request, const DeviceFacts& facts, const PlanOptions& options);
uint64_t least_workspace_of(const Request& request, const DeviceFacts& facts, const PlanOptions& options);

// One, unless the product is grouped.
size_t groups_in(const Request& request);

// The operands of each group, fetched one at a time, so that a caller who holds them in another form need
// not allocate. `read` may throw Error.
struct GroupOperands {
  size_t count = 0;
  std::function<Operands(size_t group)> read;
};

}  // namespace anygemm::host
