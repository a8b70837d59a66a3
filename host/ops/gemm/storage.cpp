#include "host/ops/gemm/storage.h"

#include <utility>

#include "host/core/arithmetic.h"

namespace anygemm::host {
namespace {

const MatrixDesc& desc_of(const Problem& problem, Operand operand) {
  if (operand == Operand::a) return problem.a;
  if (operand == Operand::b) return problem.b;
  return operand == Operand::c ? problem.c : problem.d;
}

}  // namespace

uint64_t Storage::matrix_count() const { return saturating_multiply(matrices[0], matrices[1]); }

uint64_t Storage::element_bytes() const {
  const uint64_t blocks = rows * columns / info(type).length;
  return saturating_multiply(saturating_multiply(blocks, info(type).bytes), matrix_count());
}

bool Storage::is_unaligned() const {
  if (is_quantized(type)) return false;
  const uint64_t column_bytes = is_row_major ? 0 : rows * host::element_bytes(type);
  return (stride | batch_stride[0] | batch_stride[1] | column_bytes) % 16 != 0;
}

bool Storage::is_in_fragments() const {
  return packing == Packing::f16_fragments || packing == Packing::bf16_fragments ||
         packing == Packing::int8_fragments;
}

void Storage::stack_matrices(uint64_t matrix_bytes) {
  batch_stride = {matrices[0] > 1 ? matrix_bytes : 0,
                  matrices[1] > 1 ? saturating_multiply(matrix_bytes, matrices[0]) : 0};
}

Storage storage_of(const Problem& problem, Operand operand, bool transpose, bool keep_layout) {
  const MatrixDesc& desc = desc_of(problem, operand);
  MatrixView view = view_of(problem, operand);
  if (transpose) {
    std::swap(view.rows, view.columns);
    std::swap(view.row_stride, view.column_stride);
  }
  Storage storage{.operand = operand,
                  .type = view.type,
                  .packing = desc.packing,
                  .rows = view.rows,
                  .columns = view.columns};
  storage.is_row_major = ((desc.layout == Layout::row_major) != desc.transposed) != transpose;
  const bool is_packed = desc.packing != Packing::none;
  if (!keep_layout && !is_packed && view.row_stride == 1 && view.column_stride == 1) {
    storage.is_row_major = view.columns >= view.rows;
  }
  if (!is_used(problem, operand)) return storage;

  // A stride that is never taken is dropped: it may be too large to scale, or spoil an alignment.
  if ((storage.is_row_major ? view.rows : view.columns) > 1 && !is_packed) {
    storage.stride = bytes_of(view.type, storage.is_row_major ? view.row_stride : view.column_stride);
  }
  storage.matrices = distinct_matrices(problem, operand);
  for (size_t axis = 0; axis < 2; ++axis) {
    if (storage.matrices.at(axis) == 1) continue;
    const uint64_t stride = view.batch_stride.at(axis);
    storage.batch_stride.at(axis) = is_packed ? stride : bytes_of(view.type, stride);
    storage.batch_divisor.at(axis) = view.batch_divisor.at(axis);
  }
  return storage;
}

}  // namespace anygemm::host
