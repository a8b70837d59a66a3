// Finds, reads and writes the elements of operands in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

std::byte* bytes_at(const Span& span, uint64_t offset);

// An element of op(A), op(B), C, D or the bias (as an m x n matrix). For A and B, has_sums() must hold.
std::byte* element_at(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch,
                      uint64_t row, uint64_t column);

// Throws Error unless the problem is valid, the operands fit it, and none is packed.
void validate_plain(const Problem& problem, const Operands& operands);

// False if A and B are not read for this batch, whose sums are then zero.
bool has_sums(const Problem& problem, const Operands& operands, BatchIndex batch);

// Which of A's or B's distinct matrices a batch with sums takes, counted as the side arrays count them.
uint64_t matrix_number(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch);

// Reads a block of op(A), op(B), C, D or the bias (as an m x n matrix). The columns of a quantized A must be
// whole sub-blocks.
void read_panel(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch,
                IndexRange rows, IndexRange columns, Panel& panel);

// Rounds a block into D.
void write_panel(const Problem& problem, const Operands& operands, BatchIndex batch, IndexRange rows,
                 IndexRange columns, const Panel& panel);

// The scales of an i8 GEMM's rows (for Operand::a) or columns (for Operand::b); ones if there are none.
std::vector<double> read_scales(const Problem& problem, const Operands& operands, Operand operand,
                                BatchIndex batch, IndexRange lines);

// The quantized A of one batch with sums.
class StoredWeights {
 public:
  StoredWeights(const Problem& problem, const Operands& operands, BatchIndex batch);

  [[nodiscard]] SubBlock sub_block(uint64_t row, uint64_t first_column) const;

 private:
  const WeightFormat* format_;
  const TypeInfo* type_;
  const std::byte* blocks_ = nullptr;
  uint64_t row_bytes_ = 0;
  // Only for w4 and w8.
  Groups groups_;
  uint64_t groups_per_row_;
  const std::byte* scales_ = nullptr;
  const std::byte* zeros_ = nullptr;
};

}  // namespace anygemm::host
