#pragma once

#include <array>
#include <cstdint>

#include "host/plan/problem.h"

namespace anygemm::host {

// A matrix as the kernels address it: lines of contiguous elements, with every stride in bytes.
struct Storage {
  Operand operand = Operand::a;
  Type type = Type::f32;
  uint64_t rows = 0;
  uint64_t columns = 0;
  // Rows are m or n, and columns k, in an input. In C and D they are m and n.
  bool rows_are_lines = true;
  uint64_t pitch = 0;
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};
};

// A problem as the kernels see it: D[m, n] = sum over k of A[m, k] * B[n, k], with m >= n. A problem
// that is wider than it is tall is transposed, so one set of tiles serves both.
struct Product {
  explicit Product(const Problem& problem);

  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;  // Zero also when alpha is.
  std::array<uint64_t, 2> batch_count{1, 1};
  Storage a;
  Storage b;
  Storage c;
  Storage d;
  bool has_c = false;
  double alpha = 1;
  double beta = 0;
  Bias bias = Bias::none;
  Type bias_type = Type::f32;
  Activation activation = Activation::none;
  Narrowing narrowing;

  [[nodiscard]] uint64_t batches() const;
  [[nodiscard]] bool is_f64() const { return d.type == Type::f64; }
  [[nodiscard]] uint32_t sum_bytes() const { return is_f64() ? 8 : 4; }
  // How many different matrices an operand has along one batch axis, and in all.
  [[nodiscard]] uint64_t distinct_batches(const Storage& storage, size_t axis) const;
  [[nodiscard]] uint64_t distinct_batches(const Storage& storage) const;
  // The bytes of an operand's elements, gaps aside.
  [[nodiscard]] uint64_t bytes_of(const Storage& storage) const;
};

}  // namespace anygemm::host
