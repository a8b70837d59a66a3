#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// A matrix as the kernels address it, with every stride in bytes.
struct Storage {
  Operand operand = Operand::a;
  uint64_t offset = 0;  // From that operand's address.
  Type type = Type::f32;
  Packing packing = Packing::none;
  // A is M x K and B is N x K, so a row-major input is contiguous along K. C and D are M x N.
  uint64_t rows = 0;
  uint64_t columns = 0;
  bool is_row_major = true;
  uint64_t stride = 0;  // Between rows, or between columns.
  std::array<uint64_t, 2> batch_stride{0, 0};
  std::array<uint64_t, 2> batch_divisor{1, 1};
  std::array<uint64_t, 2> matrices{1, 1};  // The different ones along each batch axis.

  [[nodiscard]] std::string name() const { return std::string(operand_name(operand)); }
  [[nodiscard]] uint64_t matrix_count() const;
  // The bytes of its elements, gaps aside, before any packing.
  [[nodiscard]] uint64_t element_bytes() const;
  [[nodiscard]] bool is_in_fragments() const;
  // Of a dense input: whether some of its runs of 16 bytes cannot be read whole.
  [[nodiscard]] bool is_unaligned() const;
  // Gives it batch strides for matrices that lie `matrix_bytes` apart, inner ones first.
  void stack_matrices(uint64_t matrix_bytes);
};

// A, B, C or D of a valid problem. A packed operand is described as it was before it was packed, except that
// its batch strides still count matrices. A vector has no true layout and is given the faster one, unless
// `keep_layout` says that it must match other matrices.
Storage storage_of(const Problem& problem, Operand operand, bool transpose, bool keep_layout);

}  // namespace anygemm::host
