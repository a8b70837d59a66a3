#include "host/ops/fusion/fusion.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <tuple>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr uint64_t kMostRows = uint64_t{1} << 30U;
constexpr uint64_t kMostWidth = uint64_t{1} << 24U;

[[noreturn]] void refuse(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

// Restates a matrix whose columns are contiguous as column-major.
void make_column_major(Problem& problem, Operand operand, MatrixDesc& desc) {
  if (desc.packing != Packing::none) return;
  const MatrixView view = view_of(problem, operand);
  const std::string name(operand_name(operand));
  if (view.row_stride != 1 && view.rows != 1)
    refuse(name + " must hold each token contiguously: column-major, or row-major and transposed");
  desc.layout = Layout::column_major;
  desc.transposed = false;
  desc.leading_dimension = view.columns > 1 ? view.column_stride : 0;
  for (size_t axis = 0; axis < 2; ++axis) {
    if (problem.batch_count.at(axis) == 1) desc.batch_stride.at(axis) = 0;
    if (problem.batch_count.at(axis) == 1) desc.batch_divisor.at(axis) = 1;
  }
  const uint64_t longest = std::max({desc.leading_dimension, desc.batch_stride[0], desc.batch_stride[1]});
  if (saturating_multiply(longest, element_bytes(desc.type)) > UINT32_MAX)
    throw Error(Failure::unsupported, name + " has a stride of 4 GiB or more");
}

void check_member(Problem& problem) {
  validate(problem);
  if (problem.m == 0 || problem.k == 0 || static_cast<float>(problem.alpha) == 0)
    refuse("a fusion needs an m, a k and an alpha that are not 0");
  if (problem.a.type == Type::f64 || problem.a.type == Type::i8) refuse("a fusion takes neither f64 nor i8");
  if (problem.routing.experts == 0 ? problem.batch_count != std::array<uint64_t, 2>{1, 1} : problem.n != 1)
    refuse("a fusion takes no batches but routed ones, and those have an n of 1");
  if (std::max(problem.m, problem.k) > kMostWidth ||
      saturating_multiply(token_count(problem), slot_count(problem)) > kMostRows) {
    throw Error(Failure::unsupported, "a fusion takes an m and a k of up to 2^24, and up to 2^30 columns");
  }
  make_column_major(problem, Operand::b, problem.b);
  make_column_major(problem, Operand::d, problem.d);
  const uint64_t slots = slot_count(problem);
  const uint64_t period = problem.routing.b_period;
  if (problem.b.batch_divisor != std::array<uint64_t, 2>{1, 1} || (period > 1 && period < slots))
    refuse("a routed fusion needs one b for each token, or one for each batch");
  if (slots > 1 &&
      (problem.routing.id_stride[0] != 1 ||
       (problem.batch_count[1] > 1 && problem.d.batch_stride[1] != slots * problem.d.batch_stride[0]))) {
    refuse("a routed fusion needs an id_stride[0] of 1, and batches of d that are evenly spaced");
  }
}

auto layout_of(const MatrixDesc& desc) {
  return std::tie(desc.type, desc.leading_dimension, desc.batch_stride, desc.packing);
}

const char* unlike_field(const Problem& x, const Problem& y) {
  if (x.n != y.n || x.k != y.k || x.batch_count != y.batch_count) return "n, k or batch_count";
  if (layout_of(x.b) != layout_of(y.b)) return "b";
  const auto routing = [](const Problem& p) {
    return std::tie(p.routing.experts, p.routing.id_stride, p.routing.b_period);
  };
  if (routing(x) != routing(y)) return "its routing";
  return x.determinism != y.determinism ? "its determinism" : nullptr;
}

void check_number(double value, const char* name) {
  if (std::isnan(value) || value < 0 || value > double{std::numeric_limits<float>::max()})
    refuse(std::string("fusion.") + name + " must be zero or a positive number that f32 holds");
}

void check_combination(const Fusion& fusion) {
  const Stages& stages = fusion.stages;
  const Problem& first = fusion.problems.front();
  if (stages.gate != Gate::none && stages.mixes_experts)
    refuse("a fusion has a gate or a mix of experts, not both");
  if (stages.gate != Gate::none && fusion.problems.size() != 2)
    refuse("a gate takes two problems, the gate's and then the up product's; there are " +
           to_string(fusion.problems.size()));
  if (stages.mixes_experts &&
      (fusion.problems.size() != 1 || first.routing.experts == 0 || stages.norm != Norm::none))
    refuse("a mix of experts takes one routed problem, and no norm");
  for (const Problem& problem : fusion.problems) {
    if (problem.m != first.m || layout_of(problem.d) != layout_of(first.d))
      refuse("the two problems of a gate must have the same m, and the same description of d");
    if (problem.beta != 0 || problem.activation != Activation::none)
      refuse("the problems of a gate or a mix take neither c nor an activation");
    if (stages.has_expert_biases && (problem.routing.experts == 0 || problem.bias != Bias::per_row ||
                                     problem.bias_type != first.bias_type)) {
      refuse("biases for each expert need routed problems that all have a bias for each row, of one type");
    }
  }
}

void check_next(const Fusion& fusion) {
  const Problem& first = fusion.problems.front();
  const Problem& next = *fusion.next;
  if (fusion.stages.gate == Gate::none) refuse("fusion.next is only for a gate");
  try {
    validate(next);
  } catch (const Error& error) {
    throw Error(error.failure(), std::string("fusion.next: ") + error.what());
  }
  if (next.k != first.m || next.n != first.n || next.batch_count != first.batch_count ||
      next.b.type != first.d.type || next.b.packing != Packing::none) {
    refuse("fusion.next's b must be the plain result: its k is this m, with the same n, batches and type");
  }
}

void set_need(OperandNeeds& needs, Operand operand, uint64_t bytes, uint64_t alignment) {
  needs.bytes.at(static_cast<size_t>(operand)) = bytes;
  needs.alignment.at(static_cast<size_t>(operand)) = static_cast<uint8_t>(alignment);
}

bool is_touched(const Plan& plan, Operand operand, size_t group) {
  return std::ranges::any_of(plan.dispatches, [&](const Dispatch& dispatch) {
    return std::ranges::any_of(dispatch.patches, [&](const AddressPatch& patch) {
      return patch.operand == operand && patch.group == group;
    });
  });
}

}  // namespace

uint64_t token_count(const Problem& problem) { return problem.n * problem.batch_count[1]; }
uint64_t slot_count(const Problem& problem) { return problem.batch_count[0]; }

Fusion validated(Fusion fusion) {
  const size_t count = fusion.problems.size();
  if (count == 0 || count > kMostFusedProblems)
    refuse("a fusion takes from 1 to " + to_string(kMostFusedProblems) + " problems; there are " +
           to_string(count));
  for (size_t index = 0; index < count; ++index) {
    in_group(index, [&] { check_member(fusion.problems[index]); });
    if (const char* field = unlike_field(fusion.problems.front(), fusion.problems[index]))
      refuse("group " + to_string(index) + " differs from group 0 in " + field);
  }
  const Stages& stages = fusion.stages;
  const Problem& first = fusion.problems.front();
  check_number(stages.epsilon, "epsilon");
  check_number(stages.gate_slope, "gate_slope");
  check_number(stages.gate_limit, "gate_limit");
  if (stages.norm != Norm::none && first.b.packing != Packing::none)
    refuse("a norm needs a b that is not packed");
  if (stages.has_residual && !stages.mixes_experts)
    refuse("a residual is only for a mix of experts; any other product takes it as c");
  if (stages.has_expert_biases && !stages.combines())
    refuse("biases for each expert need a gate or a mix of experts");
  if (stages.combines()) check_combination(fusion);
  if (fusion.next) check_next(fusion);
  return fusion;
}

uint64_t plain_result_bytes(const Fusion& fusion) {
  const Problem& first = fusion.problems.front();
  if (!fusion.stages.combines() || is_empty(first)) return 0;
  return fusion.stages.mixes_experts ? token_count(first) * first.m * element_bytes(first.d.type)
                                     : extent_bytes(first, Operand::d);
}

void set_needs(Plan& plan, const Fusion& fusion, const Target& target, uint64_t packed_result_bytes) {
  const Stages& stages = fusion.stages;
  const Problem& first = fusion.problems.front();
  const uint64_t result_alignment = element_bytes(first.d.type);
  for (size_t group = 0; group < fusion.problems.size(); ++group) {
    const Problem& problem = fusion.problems[group];
    OperandNeeds needs = needs_of(problem, target, plan.workspace_bytes);
    if (packed_result_bytes != 0) {
      set_need(needs, Operand::result, packed_result_bytes, kWorkspaceAlignment);
    } else {
      set_need(needs, Operand::result, plain_result_bytes(fusion), result_alignment);
    }
    if (!is_touched(plan, Operand::d, group)) set_need(needs, Operand::d, 0, 0);
    if (stages.has_expert_biases)
      needs.bytes.at(static_cast<size_t>(Operand::bias)) *= problem.routing.experts;
    if (group == 0) {
      plan.needs = needs;
      continue;
    }
    for (const Operand shared : {Operand::b, Operand::ids}) set_need(needs, shared, 0, 0);
    plan.later_groups.push_back(needs);
  }
  if (is_empty(first)) return;
  if (stages.norm == Norm::weighted_rms)
    set_need(plan.needs, Operand::norm_weights, first.k * sizeof(float), kWorkspaceAlignment);
  if (stages.mixes_experts) {
    set_need(plan.needs, Operand::expert_weights, token_count(first) * slot_count(first) * sizeof(float),
             sizeof(float));
  }
  if (stages.has_residual)
    set_need(plan.needs, Operand::residual, plain_result_bytes(fusion), result_alignment);
}

}  // namespace anygemm::host
