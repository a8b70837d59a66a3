// The portable fixed-order sum on the CPU, along any one dimension of an array.
#pragma once

#include <cstdint>

#include "host/cpu/portable/gemm.h"

namespace anygemm::host {

// The terms are [outer][length][inner], and the sums [outer][inner].
struct SumProblem {
  Type type = Type::f32;  // Or f64.
  uint64_t outer = 1;
  uint64_t length = 0;
  uint64_t inner = 1;
};

// All arrays are contiguous. Each term is multiplied by its factor, unless `factors` is null. The caller's
// floating-point modes have no effect. Throws Error.
void portable_sums(const SumProblem& problem, const void* terms, const void* factors, double* sums,
                   VectorWidth width = VectorWidth::widest);

}  // namespace anygemm::host
