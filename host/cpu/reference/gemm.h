// The reference GEMM, which defines the right answer.
#pragma once

#include <cstddef>
#include <span>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

// Host memory as an operand.
inline Span host_span(std::span<const std::byte> bytes) {
  return {.address = reinterpret_cast<uintptr_t>(bytes.data()), .bytes = bytes.size()};
}

// Computes D on the CPU's threads, in f64, and rounds it once. Sums of f64 inputs are compensated. No input
// is narrowed. The operands are host memory and not packed, and D may be C. Validates its arguments, and
// throws Error.
void reference_gemm(const Problem& problem, const Operands& operands);

}  // namespace anygemm::host
