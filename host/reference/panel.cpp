#include "host/reference/panel.h"

#include "host/reference/convert.h"

namespace anygemm::host {
namespace {

MatrixView matrix_of(const Problem& problem, Operand operand) {
  if (operand != Operand::bias) return view_of(problem, operand);
  const bool per_row = problem.bias == Bias::per_row;
  return {.type = problem.bias_type,
          .rows = problem.m,
          .columns = problem.n,
          .row_stride = per_row ? 1U : 0U,
          .column_stride = per_row ? 0U : 1U};
}

std::byte* element_at(const Span& span, const MatrixView& view, BatchIndex batch, uint64_t row,
                      uint64_t column) {
  const uint64_t index =
      view.batch_offset(batch[0], batch[1]) + row * view.row_stride + column * view.column_stride;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a Span holds host and device addresses alike.
  return reinterpret_cast<std::byte*>(static_cast<uintptr_t>(span.address)) +
         index * element_bytes(view.type);
}

}  // namespace

void Panel::reset(size_t rows, size_t columns) {
  rows_ = rows;
  columns_ = columns;
  values_.assign(rows * columns, 0.0);
}

void decode_rows(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch,
                 IndexRange rows, IndexRange columns, Panel& panel) {
  const MatrixView view = matrix_of(problem, operand);
  const std::byte* corner = element_at(operands[operand], view, batch, rows.first, columns.first);
  const uint64_t bytes = element_bytes(view.type);
  panel.reset(rows.count, columns.count);
  // Follow the order of memory.
  if (view.column_stride <= view.row_stride && columns.count > 1) {
    for (uint64_t i = 0; i < rows.count; ++i) {
      load_elements(view.type, corner + i * view.row_stride * bytes, view.column_stride, columns.count,
                    panel.row(i), 1);
    }
  } else {
    for (uint64_t j = 0; j < columns.count; ++j) {
      load_elements(view.type, corner + j * view.column_stride * bytes, view.row_stride, rows.count,
                    panel.row(0) + j, columns.count);
    }
  }
}

void encode_rows(const Problem& problem, const Operands& operands, BatchIndex batch, IndexRange rows,
                 IndexRange columns, const Panel& panel) {
  const MatrixView view = view_of(problem, Operand::d);
  const uint64_t step = view.column_stride * element_bytes(view.type);
  for (uint64_t i = 0; i < rows.count; ++i) {
    std::byte* first = element_at(operands[Operand::d], view, batch, rows.first + i, columns.first);
    for (uint64_t j = 0; j < columns.count; ++j) store_element(view.type, panel.row(i)[j], first + j * step);
  }
}

// The inner loops run along a row of sums, so they vectorise without reordering any sum.
void add_product(const Panel& a, const Panel& b, Panel& sums) {
  const size_t depth = a.columns();
  const size_t width = b.columns();
  for (size_t i = 0; i < a.rows(); ++i) {
    const double* x = a.row(i);
    double* sum = sums.row(i);
    size_t p = 0;
    for (; p + 4 <= depth; p += 4) {
      const std::array<double, 4> factors{x[p], x[p + 1], x[p + 2], x[p + 3]};
      const double* y = b.row(p);
      for (size_t j = 0; j < width; ++j) {
        sum[j] += (factors[0] * y[j] + factors[1] * y[width + j]) +
                  (factors[2] * y[2 * width + j] + factors[3] * y[3 * width + j]);
      }
    }
    for (; p < depth; ++p) {
      const double factor = x[p];
      const double* y = b.row(p);
      for (size_t j = 0; j < width; ++j) sum[j] += factor * y[j];
    }
  }
}

void add_product_compensated(const Panel& a, const Panel& b, Panel& sums, Panel& lost) {
  const size_t width = b.columns();
  for (size_t i = 0; i < a.rows(); ++i) {
    double* sum = sums.row(i);
    double* loss = lost.row(i);
    for (size_t p = 0; p < a.columns(); ++p) {
      const double factor = a.row(i)[p];
      const double* y = b.row(p);
      for (size_t j = 0; j < width; ++j) {  // Knuth's two-sum.
        const double term = factor * y[j];
        const double total = sum[j] + term;
        const double taken = total - sum[j];
        loss[j] += (sum[j] - (total - taken)) + (term - taken);
        sum[j] = total;
      }
    }
  }
}

}  // namespace anygemm::host
