// The real, column-major GEMM to which every call is lowered, and the two ways to run it on the CPU.
#pragma once

#include <anygemm.h>

#include <cstdint>

#include "backend/blas/next_blas.h"

namespace anygemm::blas {

// Column-major as stored. Strides count elements.
struct Stored {
  void* data = nullptr;
  int64_t leading = 0;
  int64_t batch_stride = 0;
  bool is_transposed = false;
};

// D = alpha * op(A) * op(B), in real numbers and with m, n and k above zero. It reads nothing that it writes,
// so one that fails half way can be done again elsewhere.
struct RealGemm {
  anygemm_type type = ANYGEMM_F32;  // The type of A and B. bf16 goes with an f32 D.
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batches = 1;
  double alpha = 1;
  Stored a;
  Stored b;
  Stored d;
};

anygemm_problem problem_of(const RealGemm& gemm, uint32_t determinism);
anygemm_host_operands operands_of(const RealGemm& gemm);

// Uses the sgemm or dgemm of the next BLAS. Returns false if there is none.
bool multiply_with_next_blas(const RealGemm& gemm, const ForeignFunctions& blas);

// f32 and bf16 get the portable bits. Throws if memory runs out.
void multiply_with_own_code(const RealGemm& gemm);

}  // namespace anygemm::blas
