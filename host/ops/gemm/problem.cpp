#include "host/ops/gemm/problem.h"

#include <algorithm>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/portable.h"

namespace anygemm::host {
namespace {

MatrixView view_with_shape(const MatrixDesc& desc, uint64_t rows, uint64_t columns) {
  const bool rows_are_contiguous = (desc.layout == Layout::row_major) != desc.transposed;
  const uint64_t tight = std::max<uint64_t>(rows_are_contiguous ? columns : rows, 1);
  const uint64_t leading = desc.leading_dimension != 0 ? desc.leading_dimension : tight;
  return {.type = desc.type,
          .rows = rows,
          .columns = columns,
          .row_stride = rows_are_contiguous ? leading : 1,
          .column_stride = rows_are_contiguous ? 1 : leading,
          .batch_stride = desc.batch_stride,
          .batch_divisor = desc.batch_divisor};
}

// The scalar as the kernels see it: a tiny double is zero to an f32 GEMM.
bool is_zero(const Problem& problem, double scalar) {
  return problem.d.type == Type::f64 ? scalar == 0 : nearest_f32_bits(scalar) << 1U == 0;
}

// The batch indices that an operand's strides are applied to lie below these.
std::array<uint64_t, 2> index_limits(const Problem& problem, Operand operand) {
  const Routing& routing = problem.routing;
  if (routing.experts != 0 && operand == Operand::a) return {routing.experts, 1};
  if (routing.experts != 0 && operand == Operand::b && routing.b_period != 0) {
    return {std::min(problem.batch_count[0], routing.b_period), problem.batch_count[1]};
  }
  return problem.batch_count;
}

uint64_t matrix_extent_bytes(const Problem& problem, Operand operand) {
  const MatrixView view = view_of(problem, operand);
  const std::array<uint64_t, 2> limits = index_limits(problem, operand);
  uint64_t last = saturating_add(saturating_multiply(view.rows - 1, view.row_stride),
                                 saturating_multiply(view.columns - 1, view.column_stride));
  for (size_t axis = 0; axis < 2; ++axis) {
    const uint64_t last_batch = (limits.at(axis) - 1) / view.batch_divisor.at(axis);
    last = saturating_add(last, saturating_multiply(last_batch, view.batch_stride.at(axis)));
  }
  const uint64_t elements = saturating_add(last, 1);
  return elements == kSaturated
             ? kSaturated
             : saturating_multiply(elements / info(view.type).length, info(view.type).bytes);
}

uint64_t side_array_bytes(const Problem& problem, Operand matrix, uint64_t bytes_a_matrix) {
  const std::array<uint64_t, 2> matrices = distinct_matrices(problem, matrix);
  return saturating_multiply(saturating_multiply(matrices[0], matrices[1]), bytes_a_matrix);
}

}  // namespace

MatrixView view_of(const Problem& problem, Operand operand) {
  switch (operand) {
    case Operand::a: {
      MatrixView view = view_with_shape(problem.a, problem.m, problem.k);
      if (problem.routing.experts != 0) {
        view.batch_stride[1] = 0;
        view.batch_divisor = {1, 1};
      }
      return view;
    }
    case Operand::b:
      return view_with_shape(problem.b, problem.k, problem.n);
    case Operand::c:
      return view_with_shape(problem.c, problem.m, problem.n);
    case Operand::d:
      return view_with_shape(problem.d, problem.m, problem.n);
    default:
      throw Error(Failure::invalid_argument, std::string(operand_name(operand)) + " is not a matrix");
  }
}

bool is_empty(const Problem& problem) {
  return problem.m == 0 || problem.n == 0 || problem.batch_count[0] == 0 || problem.batch_count[1] == 0;
}

bool is_used(const Problem& problem, Operand operand) {
  if (is_empty(problem)) return false;
  const bool reads_inputs = problem.k != 0 && !is_zero(problem, problem.alpha);
  switch (operand) {
    case Operand::a:
    case Operand::b:
      return reads_inputs;
    case Operand::c:
      return !is_zero(problem, problem.beta);
    case Operand::d:
      return true;
    case Operand::bias:
      return problem.bias != Bias::none;
    case Operand::a_scales:
      return reads_inputs &&
             (is_groupwise(problem.a.type) ? problem.a.packing == Packing::none : problem.has_a_scales);
    case Operand::a_zeros:
      return reads_inputs && is_groupwise(problem.a.type) && problem.a.packing == Packing::none &&
             problem.groups.has_zeros;
    case Operand::b_scales:
      return reads_inputs && problem.has_b_scales;
    case Operand::ids:
      return reads_inputs && problem.routing.experts != 0;
    default:
      return false;
  }
}

std::array<uint64_t, 2> distinct_matrices(const Problem& problem, Operand operand) {
  const MatrixView view = view_of(problem, operand);
  std::array<uint64_t, 2> counts = index_limits(problem, operand);
  for (size_t axis = 0; axis < 2; ++axis) {
    counts.at(axis) =
        view.batch_stride.at(axis) == 0 ? 1 : divide_up(counts.at(axis), view.batch_divisor.at(axis));
  }
  return counts;
}

uint64_t group_count(const Problem& problem) {
  return problem.groups.size == 0 ? 1 : problem.k / problem.groups.size;
}

bool has_offsets(Type a_type, const Groups& groups) {
  const Decoding decoding = info(a_type).decoding;
  return decoding == Decoding::offset || decoding == Decoding::offset_codebook ||
         (decoding == Decoding::groupwise && groups.has_zeros);
}

Narrowing usable_narrowing(const Problem& problem) {
  Narrowing narrowing = problem.narrowing;
  narrowing.int8 = narrowing.int8 && !is_fp8(problem.a.type);
  return narrowing;
}

uint64_t extent_bytes(const Problem& problem, Operand operand) {
  if (!is_used(problem, operand)) return 0;
  switch (operand) {
    case Operand::a:
    case Operand::b:
      if ((operand == Operand::a ? problem.a : problem.b).packing != Packing::none) return 0;
      return matrix_extent_bytes(problem, operand);
    case Operand::bias:
      return (problem.bias == Bias::per_row ? problem.m : problem.n) * element_bytes(problem.bias_type);
    case Operand::a_scales:
      if (!is_groupwise(problem.a.type)) return side_array_bytes(problem, Operand::a, 4 * problem.m);
      return side_array_bytes(problem, Operand::a,
                              problem.groups.array_rows(problem.m) * group_count(problem) *
                                  element_bytes(problem.groups.scale_type));
    case Operand::a_zeros:
      return side_array_bytes(problem, Operand::a, problem.m * group_count(problem));
    case Operand::b_scales:
      return side_array_bytes(problem, Operand::b, 4 * problem.n);
    case Operand::ids: {
      const std::array<uint64_t, 2>& stride = problem.routing.id_stride;
      const uint64_t last = saturating_add(saturating_multiply(problem.batch_count[0] - 1, stride[0]),
                                           saturating_multiply(problem.batch_count[1] - 1, stride[1]));
      return saturating_multiply(saturating_add(last, 1), sizeof(int32_t));
    }
    default:
      return matrix_extent_bytes(problem, operand);
  }
}

}  // namespace anygemm::host
