// Small dense f64 matrices, and the multiplication loops of the reference.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace anygemm::host {

using BatchIndex = std::array<uint64_t, 2>;

struct IndexRange {
  uint64_t first = 0;
  uint64_t count = 0;
};

// A dense row-major block of f64 values, small enough for a cache.
class Panel {
 public:
  Panel() = default;
  Panel(size_t rows, size_t columns) { reset(rows, columns); }
  void reset(size_t rows, size_t columns);  // To zeros.

  [[nodiscard]] size_t rows() const { return rows_; }
  [[nodiscard]] size_t columns() const { return columns_; }
  [[nodiscard]] double* row(size_t index) { return values_.data() + index * columns_; }
  [[nodiscard]] const double* row(size_t index) const { return values_.data() + index * columns_; }
  [[nodiscard]] std::vector<double>& values() { return values_; }
  [[nodiscard]] const std::vector<double>& values() const { return values_; }

 private:
  size_t rows_ = 0;
  size_t columns_ = 0;
  std::vector<double> values_;
};

// sums += a * b
void multiply_add(const Panel& a, const Panel& b, Panel& sums);
// The same, gathering what each addition rounds away in `lost`.
void multiply_add_compensated(const Panel& a, const Panel& b, Panel& sums, Panel& lost);

}  // namespace anygemm::host
