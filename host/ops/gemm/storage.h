#pragma once

#include <array>
#include <cstdint>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// A matrix as the kernels address it: lines of contiguous elements, with every stride in bytes.
struct Storage {
  Operand operand = Operand::a;
  uint64_t offset = 0;  // From that operand's address.
  Type type = Type::f32;
  Packing packing = Packing::none;
  // Rows are m or n, and columns k, in an input. In C and D they are m and n.
  uint64_t rows = 0;
  uint64_t columns = 0;
  bool rows_are_lines = true;
  uint64_t pitch = 0;
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};
  std::array<uint64_t, 2> matrices{1, 1};  // The different ones along each batch axis.

  [[nodiscard]] uint64_t matrix_count() const;
  // The bytes of its elements, gaps aside, before any packing.
  [[nodiscard]] uint64_t element_bytes() const;
  [[nodiscard]] bool is_in_fragments() const;
  // Of a dense input: whether some of its runs of 16 bytes cannot be read whole.
  [[nodiscard]] bool is_unaligned() const;
  // Gives it batch strides for matrices that lie `stride` bytes apart, inner ones first.
  void stack_matrices(uint64_t stride);
};

// A, B, C or D of a valid problem. A packed operand is described as it was before it was packed, except that
// its batch strides still count matrices. A vector has no true layout and is given the faster one, unless
// `keep_layout` says that it must match other matrices.
Storage storage_of(const Problem& problem, Operand operand, bool transpose, bool keep_layout);

}  // namespace anygemm::host
