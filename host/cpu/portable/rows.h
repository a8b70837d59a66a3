// The portable functions, norms and softmax on the CPU, over rows of f32.
#pragma once

#include <cstdint>

#include "host/cpu/portable/gemm.h"

namespace anygemm::host {

// Numbered as in backend/include/anygemm_portable.h.
enum class RowFunction : uint32_t {
  exp,
  sigmoid,
  tanh,
  silu,
  gelu,
  gelu_tanh,
  rms_norm,
  layer_norm,
  softmax,
  gelu_slope,
  gelu_tanh_slope
};

struct RowProblem {
  RowFunction function = RowFunction::exp;
  uint64_t rows = 0;
  uint64_t columns = 0;
  double epsilon = 0;  // Of a norm.
};

// Both arrays are contiguous, and `output` may be `input`. The caller's floating-point modes have no effect.
// Throws Error.
void portable_rows(const RowProblem& problem, const float* input, float* output,
                   VectorWidth width = VectorWidth::widest);

}  // namespace anygemm::host
