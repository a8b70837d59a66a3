#include "host/cpu/reference/panel.h"

namespace anygemm::host {

void Panel::reset(size_t rows, size_t columns) {
  rows_ = rows;
  columns_ = columns;
  values_.assign(rows * columns, 0.0);
}

// The inner loops run along a row of sums, so they vectorise without reordering any sum.
void multiply_add(const Panel& a, const Panel& b, Panel& sums) {
  const size_t k = a.columns();
  const size_t width = b.columns();
  for (size_t i = 0; i < a.rows(); ++i) {
    const double* x = a.row(i);
    double* sum = sums.row(i);
    size_t p = 0;
    for (; p + 4 <= k; p += 4) {
      const std::array<double, 4> factors{x[p], x[p + 1], x[p + 2], x[p + 3]};
      const double* y = b.row(p);
      for (size_t j = 0; j < width; ++j) {
        sum[j] += (factors[0] * y[j] + factors[1] * y[width + j]) +
                  (factors[2] * y[2 * width + j] + factors[3] * y[3 * width + j]);
      }
    }
    for (; p < k; ++p) {
      const double factor = x[p];
      const double* y = b.row(p);
      for (size_t j = 0; j < width; ++j) sum[j] += factor * y[j];
    }
  }
}

void multiply_add_compensated(const Panel& a, const Panel& b, Panel& sums, Panel& lost) {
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
