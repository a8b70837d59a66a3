#include "host/ops/gemm/gemm.h"

#include <algorithm>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

Bias transposed(Bias bias) {
  if (bias == Bias::none) return bias;
  return bias == Bias::per_row ? Bias::per_column : Bias::per_row;
}

bool gains_by_transposing(const Problem& problem) {
  // It would swap the two scales of an i8 GEMM, and matrix units need not treat their operands alike.
  const bool keeps_bits =
      problem.determinism == Determinism::run ||
      (problem.determinism == Determinism::portable && !(problem.has_a_scales && problem.has_b_scales));
  return keeps_bits && problem.n > problem.m && !is_quantized(problem.a.type) &&
         problem.routing.experts == 0 && problem.a.packing == Packing::none &&
         problem.b.packing == Packing::none;
}

// Turns the strides of an input that the caller has packed into bytes.
PackedForm resolve_packing(Storage& input, Side side, const Groups& groups, const Target& target) {
  if (input.packing == Packing::none) return {};
  const PackedForm form = stored_form(input, side, input.packing, groups, target);
  input.stride = form.stride;
  for (uint64_t& stride : input.batch_stride) stride = saturating_multiply(stride, form.matrix_bytes);
  return form;
}

// An array with `matrix_bytes` for each of an input's matrices.
Storage array_beside(const Storage& input, Operand operand, uint64_t matrix_bytes) {
  Storage array = input;
  array.operand = operand;
  array.stack_matrices(matrix_bytes);
  return array;
}

Storage array_inside(const Storage& input, uint64_t offset) {
  Storage array = input;
  array.offset = offset;
  return array;
}

void find_side_arrays(Gemm& gemm, const Problem& problem) {
  if (gemm.k == 0) return;
  if (!is_groupwise(gemm.a.type)) {
    for (const auto& [input, array] :
         {std::pair{&gemm.a, &gemm.first_array}, std::pair{&gemm.b, &gemm.second_array}}) {
      const Operand scales = input->operand == Operand::a ? Operand::a_scales : Operand::b_scales;
      if (is_used(problem, scales)) *array = array_beside(*input, scales, input->rows * sizeof(float));
    }
    return;
  }
  if (gemm.a.is_in_fragments()) return;
  const bool is_packed = gemm.a.packing == Packing::plain;
  const uint64_t groups = problem.groups.array_rows(problem.m) * group_count(problem);
  gemm.first_array =
      is_packed ? array_inside(gemm.a, gemm.a_form.scales_offset)
                : array_beside(gemm.a, Operand::a_scales, groups * element_bytes(problem.groups.scale_type));
  if (!problem.groups.has_zeros) return;
  gemm.second_array = is_packed ? array_inside(gemm.a, gemm.a_form.zeros_offset)
                                : array_beside(gemm.a, Operand::a_zeros, groups);
}

const Problem& first_with_work(std::span<const Problem> problems) {
  const auto reads_inputs = [](const Problem& problem) { return is_used(problem, Operand::a); };
  const auto found = std::find_if(problems.begin(), problems.end(), reads_inputs);
  return found != problems.end() ? *found : problems.front();
}

uint64_t packed_extent(const Storage& input, const PackedForm& form) {
  uint64_t bytes = form.bytes(1);
  for (size_t axis = 0; axis < 2; ++axis) {
    bytes =
        saturating_add(bytes, saturating_multiply(input.matrices.at(axis) - 1, input.batch_stride.at(axis)));
  }
  if (bytes == kSaturated) {
    throw Error(Failure::invalid_argument,
                std::string(operand_name(input.operand)) +
                    "'s size overflows: check its batch_stride, which counts whole packed matrices");
  }
  return bytes;
}

}  // namespace

Gemm::Gemm(const Problem& problem, const Target& target, bool is_in_group)
    : m(problem.m),
      n(problem.n),
      k(is_used(problem, Operand::a) ? problem.k : 0),
      batch_count(problem.batch_count),
      a(storage_of(problem, Operand::a, false, is_in_group)),
      b(storage_of(problem, Operand::b, true, is_in_group)),
      a_form(resolve_packing(a, Side::a, problem.groups, target)),
      b_form(resolve_packing(b, Side::b, problem.groups, target)),
      has_c(is_used(problem, Operand::c)),
      alpha(k != 0 ? problem.alpha : 0),
      beta(has_c ? problem.beta : 0),
      bias(problem.bias),
      bias_type(problem.bias_type),
      activation(problem.activation),
      narrowing(usable_narrowing(problem)),
      weight_groups(problem.groups),
      routing(k != 0 ? problem.routing : Routing{}),
      determinism(problem.determinism) {
  const bool transpose = !is_in_group && gains_by_transposing(problem);
  c = storage_of(problem, Operand::c, transpose, is_in_group);
  d = storage_of(problem, Operand::d, transpose, is_in_group);
  if (transpose) {
    std::swap(m, n);
    std::swap(a, b);
    bias = transposed(bias);
  }
  find_side_arrays(*this, problem);
  a_bytes = a.element_bytes();
  b_bytes = b.element_bytes();
  d_bytes = d.element_bytes();
}

Gemm::Gemm(std::span<const Problem> problems, const Target& target)
    : Gemm(first_with_work(problems), target, true) {
  problems_ = problems;
  a_bytes = b_bytes = d_bytes = 0;
  for (size_t index = 0; index < problems.size(); ++index) {
    if (is_empty(problems[index])) continue;
    const Gemm group(problems[index], target, true);
    groups.push_back(
        {static_cast<uint32_t>(index), static_cast<uint32_t>(group.m), static_cast<uint32_t>(group.n)});
    if (std::max({group.a.stride, group.b.stride, group.c.stride, group.d.stride}) > UINT32_MAX) {
      throw Error(Failure::unsupported,
                  "group " + std::to_string(index) + " has a leading dimension of 4 GiB or more");
    }
    m = std::max(m, group.m);
    n = std::max(n, group.n);
    k = std::max(k, group.k);
    has_c = has_c || group.has_c;
    a_bytes = saturating_add(a_bytes, group.a_bytes);
    b_bytes = saturating_add(b_bytes, group.b_bytes);
    d_bytes = saturating_add(d_bytes, group.d_bytes);
  }
}

uint64_t Gemm::b_period() const {
  return routing.b_period != 0 ? std::min(routing.b_period, batch_count[0]) : batch_count[0];
}

uint64_t Gemm::batches() const { return saturating_multiply(batch_count[0], batch_count[1]); }

Gemm Gemm::member(const Group& group, const Target& target) const {
  Gemm gemm(problems_[group.index], target, true);
  gemm.group_index = group.index;
  return gemm;
}

uint64_t Gemm::operand_bytes() const { return saturating_add(saturating_add(a_bytes, b_bytes), d_bytes); }

uint64_t Gemm::tiles(uint32_t tile_m, uint32_t tile_n) const {
  if (groups.empty()) return saturating_multiply(divide_up(m, tile_m) * divide_up(n, tile_n), batches());
  uint64_t& count = tiles_of_groups_[{tile_m, tile_n}];
  if (count != 0) return count;
  for (const Group& group : groups)
    count = saturating_add(count, divide_up(group.m, tile_m) * divide_up(group.n, tile_n));
  return count;
}

OperandNeeds needs_of(const Problem& problem, const Target& target, uint64_t workspace_bytes) {
  OperandNeeds needs = operand_needs(problem, workspace_bytes);
  const bool has_packed_input = problem.a.packing != Packing::none || problem.b.packing != Packing::none;
  if (!has_packed_input || !is_used(problem, Operand::a)) return needs;
  const Gemm gemm(problem, target);
  for (const auto& [input, form] : {std::pair{&gemm.a, &gemm.a_form}, std::pair{&gemm.b, &gemm.b_form}}) {
    if (input->packing == Packing::none) continue;
    needs.bytes.at(static_cast<size_t>(input->operand)) = packed_extent(*input, *form);
    needs.alignment.at(static_cast<size_t>(input->operand)) = kWorkspaceAlignment;
    needs.matrix_axes.at(static_cast<size_t>(input->operand)) = axes_with_gaps(
        form->bytes(1),
        {{{input->batch_stride[0], input->matrices[0]}, {input->batch_stride[1], input->matrices[1]}}});
  }
  return needs;
}

}  // namespace anygemm::host
