#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/attention/problem.h"
#include "host/ops/convolution/problem.h"
#include "host/ops/custom/custom_kernel.h"
#include "host/ops/fusion/fusion.h"
#include "host/ops/gemm/problem.h"
#include "host/ops/pack/packing.h"
#include "host/ops/update/update.h"
#include "host/plan/plan.h"

// The list of operations. The layers above plan, slice and record a Request without knowing which it holds.
namespace anygemm::host {

// The arguments of make_packing_plan.
struct PackingRequest {
  Problem problem;
  Operand operand = Operand::a;
  Direction direction = Direction::pack;
};

// What a plan is made from, kept so that it can be made again with other options. There is one alternative
// for each operation: a GEMM, a grouped GEMM, a fusion, a packing, a rank update, attention, a
// convolution and a custom kernel.
using Request = std::variant<Problem, std::vector<Problem>, Fusion, PackingRequest, Update, Attention,
                             Convolution, CustomKernel>;

// Whether it is a GEMM, grouped or not.
bool is_gemm(const Request& request);

Plan plan_request(const Request& request, const DeviceFacts& facts, const PlanOptions& options);
uint64_t least_workspace_of(const Request& request, const DeviceFacts& facts, const PlanOptions& options);

// One, unless it is a grouped GEMM or a fusion.
size_t groups_in(const Request& request);

// The operands of each group, read one at a time, so that a caller who holds them in another form need not
// allocate. Like a span, it must not outlive them.
struct GroupOperands {
  GroupOperands(size_t groups, std::function<Operands(size_t)> reader)
      : count(groups), read(std::move(reader)) {}
  // Every standard library's std::function holds a lambda of one pointer without allocating.
  GroupOperands(const Operands* first, size_t groups)
      : count(groups), read([first](size_t group) { return first[group]; }) {}
  GroupOperands(const Operands& only) : GroupOperands(&only, 1) {}
  template <std::convertible_to<std::span<const Operands>> Range>
  GroupOperands(const Range& groups) : GroupOperands(groups.data(), groups.size()) {}

  size_t count;
  std::function<Operands(size_t group)> read;  // It may throw Error.
};

}  // namespace anygemm::host
