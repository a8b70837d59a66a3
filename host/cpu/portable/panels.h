// Packs, dequantizes and quantizes the CPU GEMM's inputs into the lines and panels of kernels.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/cpu/portable/elements.h"
#include "host/cpu/portable/kernels.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/panel.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host::portable {

StepKind step_kind_of(const Problem& problem);

// The rows of A or the columns of B, of one batch that reads them. It writes one chunk of them as kernels.h
// lays it out.
class Input {
 public:
  Input(const Kernels& kernels, const Problem& problem, const Operands& operands, Operand operand,
        BatchIndex batch);

  // How many lines pack_panels() should be given at once, to read whole cache lines.
  [[nodiscard]] size_t strip_lines() const { return k_stride_ == 1 ? kernels_.lanes : kMostStripLines; }
  static constexpr size_t kMostStripLines = 128;

  void pack_lines(IndexRange lines, IndexRange k_range, float* out) const;
  // The lanes past the last line are zero.
  void pack_panels(IndexRange lines, IndexRange k_range, float* out) const;

 private:
  [[nodiscard]] Runs runs(IndexRange lines, IndexRange k_range) const;
  void dequantize_weights(uint64_t row, IndexRange k_range, float* line) const;
  void pack_weights(IndexRange rows, IndexRange k_range, float* panel) const;

  const Kernels& kernels_;
  Type type_;
  StepKind step_kind_;
  const std::byte* first_;
  uint64_t line_stride_ = 0;  // One of the two is 1.
  uint64_t k_stride_ = 0;
  const WeightFormat* format_ = nullptr;
  // Only for w4 and w8.
  Groups groups_;
  uint64_t groups_per_row_;
  const std::byte* scales_ = nullptr;
  const std::byte* zeros_ = nullptr;
};

}  // namespace anygemm::host::portable
