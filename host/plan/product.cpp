#include "host/plan/product.h"

#include <algorithm>
#include <utility>

#include "host/plan/arithmetic.h"

namespace anygemm::host {
namespace {

Storage storage_of(const Problem& problem, Operand operand, bool transpose) {
  MatrixView view = view_of(problem, operand);
  if (transpose) {
    std::swap(view.rows, view.columns);
    std::swap(view.row_stride, view.column_stride);
  }
  // A vector can be read either way, and its one long line is the better.
  const bool rows_are_lines = view.column_stride == 1 && (view.row_stride != 1 || view.columns >= view.rows);
  const uint64_t bytes = element_bytes(view.type);
  const uint64_t lines = rows_are_lines ? view.rows : view.columns;
  Storage storage{.operand = operand,
                  .type = view.type,
                  .rows = view.rows,
                  .columns = view.columns,
                  .rows_are_lines = rows_are_lines};
  if (!is_used(problem, operand)) return storage;

  // A stride that is never taken is dropped: it may be too large to scale, or spoil an alignment.
  if (lines > 1) storage.pitch = (rows_are_lines ? view.row_stride : view.column_stride) * bytes;
  for (size_t axis = 0; axis < 2; ++axis) {
    if (view.batch_divisor.at(axis) >= problem.batch_count.at(axis)) continue;
    storage.batch_stride.at(axis) = view.batch_stride.at(axis) * bytes;
    storage.batch_divisor.at(axis) = view.batch_divisor.at(axis);
  }
  return storage;
}

Bias transposed(Bias bias) {
  if (bias == Bias::none) return bias;
  return bias == Bias::per_row ? Bias::per_column : Bias::per_row;
}

}  // namespace

Product::Product(const Problem& problem)
    : m(std::max(problem.m, problem.n)),
      n(std::min(problem.m, problem.n)),
      k(is_used(problem, Operand::a) ? problem.k : 0),
      batch_count(problem.batch_count),
      a(storage_of(problem, Operand::a, false)),
      b(storage_of(problem, Operand::b, true)),
      c(storage_of(problem, Operand::c, problem.n > problem.m)),
      d(storage_of(problem, Operand::d, problem.n > problem.m)),
      has_c(is_used(problem, Operand::c)),
      alpha(k != 0 ? problem.alpha : 0),
      beta(problem.beta),
      bias(problem.n > problem.m ? transposed(problem.bias) : problem.bias),
      bias_type(problem.bias_type),
      activation(problem.activation),
      narrowing(problem.narrowing) {
  if (problem.n > problem.m) std::swap(a, b);
}

uint64_t Product::batches() const { return saturating_product(batch_count[0], batch_count[1]); }

uint64_t Product::distinct_batches(const Storage& storage, size_t axis) const {
  if (storage.batch_stride.at(axis) == 0) return 1;
  return divide_up(batch_count.at(axis), storage.batch_divisor.at(axis));
}

uint64_t Product::distinct_batches(const Storage& storage) const {
  return saturating_product(distinct_batches(storage, 0), distinct_batches(storage, 1));
}

uint64_t Product::bytes_of(const Storage& storage) const {
  return saturating_product(saturating_product(storage.rows * storage.columns, element_bytes(storage.type)),
                            distinct_batches(storage));
}

}  // namespace anygemm::host
