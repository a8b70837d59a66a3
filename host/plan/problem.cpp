#include "host/plan/problem.h"

#include <algorithm>
#include <string>

#include "host/error.h"
#include "host/plan/arithmetic.h"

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

// The scalar as the kernels see it: a tiny double is zero to an f32 product.
bool is_zero(const Problem& problem, double scalar) {
  return problem.d.type == Type::f64 ? scalar == 0 : static_cast<float>(scalar) == 0;
}

}  // namespace

std::string_view operand_name(Operand operand) {
  constexpr std::array<std::string_view, kOperandCount> kNames{"a",    "b",         "c",    "d",
                                                               "bias", "workspace", "marks"};
  return kNames.at(static_cast<size_t>(operand));
}

MatrixView view_of(const Problem& problem, Operand operand) {
  switch (operand) {
    case Operand::a:
      return view_with_shape(problem.a, problem.m, problem.k);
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
  switch (operand) {
    case Operand::a:
    case Operand::b:
      return problem.k != 0 && !is_zero(problem, problem.alpha);
    case Operand::c:
      return !is_zero(problem, problem.beta);
    case Operand::d:
      return true;
    case Operand::bias:
      return problem.bias != Bias::none;
    default:
      return false;
  }
}

uint64_t extent_bytes(const Problem& problem, Operand operand) {
  if (!is_used(problem, operand)) return 0;
  if (operand == Operand::bias) {
    return (problem.bias == Bias::per_row ? problem.m : problem.n) * element_bytes(problem.bias_type);
  }
  const MatrixView view = view_of(problem, operand);
  uint64_t last = saturating_sum(saturating_product(view.rows - 1, view.row_stride),
                                 saturating_product(view.columns - 1, view.column_stride));
  for (size_t axis = 0; axis < 2; ++axis) {
    const uint64_t last_batch = (problem.batch_count.at(axis) - 1) / view.batch_divisor.at(axis);
    last = saturating_sum(last, saturating_product(last_batch, view.batch_stride.at(axis)));
  }
  return saturating_product(saturating_sum(last, 1), element_bytes(view.type));
}

}  // namespace anygemm::host
