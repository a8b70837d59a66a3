// The portable GEMM's epilogue on the CPU: scales, C, the bias, the activation and the final rounding.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/cpu/portable/kernels.h"
#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host::portable {

// The finished sums of a block of one batch: that of (i, j) is at [i * row_stride + j * column_stride].
struct BlockSums {
  BatchIndex batch{};
  IndexRange rows;
  IndexRange columns;
  const float* totals = nullptr;    // Both are null if the batch has no sums.
  const uint32_t* exact = nullptr;  // In place of the totals, for i8 inputs.
  size_t row_stride = 0;
  size_t column_stride = 0;
};

// Neither side of a block is longer.
inline constexpr size_t kMostBlockSide = 512;

// Applies the epilogue of docs/numerics.md, and writes that block of D. Needs the IEEE environment.
void store_block(const Kernels& kernels, const Problem& problem, const Operands& operands,
                 const BlockSums& sums);

}  // namespace anygemm::host::portable
