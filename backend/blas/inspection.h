#pragma once

#include <cfenv>
#include <cstddef>

#include "backend/blas/call.h"
#include "backend/blas/real_gemm.h"

// Reads results for what a device does not report. It raises no floating-point exceptions, which programs
// such as NumPy test for after each BLAS call, and it may flush subnormals. The arithmetic must be IEEE's
// default.
namespace anygemm::blas {

// Nearly every product is inexact, and none divides.
inline constexpr int kReportedExceptions = FE_OVERFLOW | FE_INVALID | FE_UNDERFLOW;

// Those that the calling thread raises in a task.
template <typename Task>
int exceptions_in(const Task& task) {
  std::feclearexcept(kReportedExceptions);
  task();
  return std::fetestexcept(kReportedExceptions);
}

struct Findings {
  int exceptions = 0;
  // A factor or a term is subnormal, and a result is small enough that flushing it could show.
  bool needs_subnormals = false;
};

// D must be complete. It is read once, and A and B only if it has a zero, a tiny value, an infinity or a NaN.
Findings inspect(const RealGemm& gemm);

// Of a rank update whose C still has its old values. `result` has the new ones, column-major without gaps.
int exceptions_of_update(const Call& call, const std::byte* result);

}  // namespace anygemm::blas
